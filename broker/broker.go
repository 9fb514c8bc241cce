// Package broker is a Weir broker, as a library. [Start] runs one.
//
// Inside, apis.go is the table of the Kafka APIs, and each has a file of its own. A session
// serves one connection. Produce, Fetch, the delivery of share groups and the table's onLoop handlers
// run on the connection's event loop as far as they can without blocking. The others run on a goroutine.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/broker/monitor"
	"github.com/weir-mq/weir/coord/group"
	"github.com/weir-mq/weir/coord/member"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/internal/quota"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/replication"
)

// Config says how to run a broker.
type Config struct {
	// DataDir and Listen, if set, win over Settings. A Listen port of 0 picks a free one.
	DataDir, Listen string
	// Settings are by the names in docs/configuration.md.
	Settings map[string]string
	// Logger is slog's default if nil.
	Logger *slog.Logger
	// Metadata, if set, is a store that several brokers in this process share, in place of ZooKeeper.
	Metadata *meta.Embedded
}

// A Broker is a running broker.
type Broker struct {
	settings *config.Broker
	log      *slog.Logger
	ctx      context.Context // ends when the broker stops
	addrs    []string        // by listener
	keys     peer.Keys
	links    links
	httpAddr string

	store     *engine.Store
	replicas  *replication.Manager
	member    *member.Member
	clustered bool        // its metadata is not its own
	serving   atomic.Bool // it has started, and has neither failed nor begun to stop

	applyMu     sync.Mutex
	served      atomic.Pointer[servedImage]
	applyFailed bool
	unfinished  chan struct{} // signals that an image has left work to do

	groups       *group.Coordinator
	transactions transactions
	shares       *share.Service

	producerIDs   producerIDs
	fetchSessions fetchSessions
	turns         turns
	checkSlots    chan struct{} // bounds the batches that are decompressed off the loops at once

	meters  quota.Meters
	monitor *monitor.Monitor

	complaints, denials rate.Sometimes // what any client can cause is logged once a second

	metadataFailed <-chan error // nil unless the metadata is its own

	failed   chan error
	workers  sync.WaitGroup
	cleanups []func() error // run in reverse by Close
	close    func() error
}

// Start recovers the data folder and serves clients until Close.
func Start(cfg Config) (*Broker, error) {
	settings, err := cfg.parse()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	b := &Broker{
		settings:      settings,
		log:           cmp.Or(cfg.Logger, slog.Default()),
		ctx:           ctx,
		unfinished:    make(chan struct{}, 1),
		fetchSessions: fetchSessions{slots: settings.FetchSessionSlots, byID: map[int32]*fetchSession{}},
		checkSlots:    make(chan struct{}, cmp.Or(settings.Decompressions, config.Cores())),
		turns:         newTurns(),
		complaints:    rate.Sometimes{Interval: time.Second},
		denials:       rate.Sometimes{Interval: time.Second},
		failed:        make(chan error, 1),
	}
	b.serveImage(new(meta.Image), b.policyOf(new(meta.Image)))
	b.keys.Secret = func() string { return b.member.Image().Security().Secret }
	b.close = sync.OnceValue(func() (err error) {
		b.leave()
		cancel()
		b.workers.Wait()
		for _, cleanup := range slices.Backward(b.cleanups) {
			err = errors.Join(err, cleanup())
		}
		return err
	})
	if err := b.start(cfg.Metadata); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (cfg Config) parse() (*config.Broker, error) {
	values := config.Values{}
	maps.Copy(values, cfg.Settings)
	if cfg.DataDir != "" {
		values["log.dirs"] = cfg.DataDir
	}
	if cfg.Listen != "" {
		values["listeners"] = cfg.Listen
	}
	settings, err := config.ParseBroker(values)
	if err != nil {
		return nil, err
	}
	return settings, shareDescriptors(settings)
}

func (b *Broker) start(shared *meta.Embedded) error {
	// The ports come first: a broker that cannot have them should not touch the data.
	listeners, presence, err := b.listenForClients()
	if err != nil {
		return err
	}
	serveHTTP, err := b.listenHTTP()
	if err != nil {
		return err
	}

	b.store, err = engine.Open(engine.Options{
		Dir: b.settings.DataDir, BrokerID: b.settings.ID, Settings: b.settings.Storage, Logger: b.log,
	})
	if err != nil {
		return err
	}
	b.onClose(b.store.Close)
	if err := b.join(shared, presence); err != nil {
		return err
	}
	if err := b.ensureSuperuser(); err != nil {
		return err
	}

	b.monitor = monitor.New(b.ctx, monitor.Parts{
		Settings: b.settings, Image: b.image, Ready: b.ready, Controller: func() bool { return b.member.Controller() != nil },
		Store: b.store, Replicas: b.replicas, Groups: b.groups, Shares: b.shares,
		Ask: func(ctx context.Context, id int32, question []byte) ([]byte, error) {
			return b.askPeer(ctx, id, peer.Monitor, question)
		},
	})
	server, err := netpoll.Serve(netpoll.Config{
		Loops:              b.settings.NetworkThreads,
		MaxFrameBytes:      b.settings.MaxRequestBytes,
		MaxConnections:     b.settings.MaxConnections,
		MaxConnectionsFrom: b.settings.Security.MaxConnectionsFrom,
		HandshakeTimeout:   b.settings.Security.LoginTimeout,
		MaxBufferedBytes:   b.settings.QueuedMaxRequestBytes,
		MaxUnsentBytes:     b.settings.QueuedMaxResponseBytes,
		IdleTimeout:        b.settings.ConnectionsMaxIdle,
		CoalescePause:      time.Duration(b.settings.CoalesceMicros) * time.Microsecond,
		Logger:             b.log,
	}, listeners...)
	if err != nil {
		return err
	}
	b.onClose(server.Close)
	b.monitor.Watch(server)
	serveHTTP()
	b.serving.Store(true)
	if b.clustered {
		b.workers.Go(b.prefetchProducerIDs)
	}
	b.workers.Go(b.finishImages)
	b.workers.Go(b.watchStorage)
	return nil
}

func (b *Broker) onClose(cleanup func() error) { b.cleanups = append(b.cleanups, cleanup) }

func (b *Broker) watchStorage() {
	select {
	case <-b.ctx.Done():
	case err := <-b.metadataFailed:
		b.fail(fmt.Errorf("the metadata store has failed: %w: check the disk, then start again to recover", err))
	case err := <-b.store.Failed():
		b.fail(fmt.Errorf("storage has failed: %w: check the disk, then start again to recover", err))
		// Its partitions go to other brokers now, even if this process lingers.
		ctx, cancel := context.WithTimeout(b.ctx, askTimeout)
		defer cancel()
		if err := b.member.Abandon(ctx); err != nil {
			b.log.Warn("cannot tell the controller that storage has failed", "error", err)
		}
	}
}

// fail ends every replica's role for good, and passes the cause on.
func (b *Broker) fail(err error) {
	b.serving.Store(false)
	b.replicas.Close()
	select {
	case b.failed <- err:
	default:
	}
}

func (b *Broker) ready() error {
	switch {
	case !b.serving.Load():
		return errors.New("the broker has failed or is stopping")
	case !b.image().Live(b.settings.ID):
		return errors.New("the cluster has taken this broker for dead")
	}
	return nil
}

// Addr returns the address that clients are told to use, of the first listener.
func (b *Broker) Addr() string { return b.addrs[0] }

// Addrs is Addr for each listener, in their order.
func (b *Broker) Addrs() []string { return slices.Clone(b.addrs) }

// HTTPAddr returns the address of the HTTP port, or "" if it is off.
func (b *Broker) HTTPAddr() string { return b.httpAddr }

// Membership returns the ids of the broker's cluster and of the broker, and false for a single node.
func (b *Broker) Membership() (clusterID string, brokerID int32, clustered bool) {
	return b.image().ClusterID, b.settings.ID, b.clustered
}

// Failed delivers an error if storage fails for good, or another broker takes this one's id.
// The broker then acknowledges nothing more, and should be closed.
func (b *Broker) Failed() <-chan error { return b.failed }

// Close hands the broker's partitions over to others, stops it, and makes all that it has stored durable.
func (b *Broker) Close() error { return b.close() }
