// Package broker is a Weir broker, as a library. [Start] runs one.
//
// Inside, apis.go is the table of the Kafka APIs, and each has a file of its own. A session
// serves one connection. Produce and Fetch run on the connection's event loop as far as
// they can without waiting for the disk; every other handler runs on a goroutine.
package broker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/broker/httpapi"
	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/replication"
)

const metadataFile = "metadata.db"

// Config says how to run a broker.
type Config struct {
	// DataDir and Listen, if set, win over Settings. A Listen port of 0 picks a free one.
	// With Listen set, the HTTP port is off unless Settings names it.
	DataDir, Listen string
	// Settings are by the names in docs/configuration.md.
	Settings map[string]string
	// Logger is slog's default if nil.
	Logger *slog.Logger
}

// A Broker is a running broker.
type Broker struct {
	settings *config.Broker
	log      *slog.Logger
	ctx      context.Context // ends when the broker stops
	addr     string
	httpAddr string

	store      *engine.Store
	replicas   *replication.Manager
	controller *controller.Controller

	applyMu  sync.Mutex
	served   atomic.Pointer[meta.Image]
	removals chan struct{} // signals that there may be removals to confirm

	producerIDs   producerIDs
	fetchSessions fetchSessions
	// checkSlots bounds the batches that are decompressed off the loops at once, and
	// largeRequests the bytes of large requests that are decoded at once.
	checkSlots    chan struct{}
	largeRequests *semaphore.Weighted

	complaints rate.Sometimes // what any client can cause is logged once a second

	failed   chan error
	workers  sync.WaitGroup
	cleanups []func() error // run in reverse by Close
	close    func() error
}

// Start recovers the data folder and serves clients until Close.
func Start(cfg Config) (*Broker, error) {
	settings, err := config.ParseBroker(cfg.values())
	if err != nil {
		return nil, err
	}
	if err := shareDescriptors(settings); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	b := &Broker{
		settings:      settings,
		log:           cmp.Or(cfg.Logger, slog.Default()),
		ctx:           ctx,
		removals:      make(chan struct{}, 1),
		fetchSessions: fetchSessions{slots: settings.FetchSessionSlots, byID: map[int32]*fetchSession{}},
		checkSlots:    make(chan struct{}, runtime.GOMAXPROCS(0)),
		largeRequests: semaphore.NewWeighted(2 * maxDecodedBytes),
		complaints:    rate.Sometimes{Interval: time.Second},
		failed:        make(chan error, 1),
	}
	b.served.Store(new(meta.Image))
	b.close = sync.OnceValue(func() (err error) {
		cancel()
		b.workers.Wait()
		for _, cleanup := range slices.Backward(b.cleanups) {
			err = errors.Join(err, cleanup())
		}
		return err
	})
	if err := b.start(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (cfg Config) values() config.Values {
	values := config.Values{}
	if cfg.Listen != "" {
		values["http.listener"] = "off"
	}
	maps.Copy(values, cfg.Settings)
	if cfg.DataDir != "" {
		values["log.dirs"] = cfg.DataDir
	}
	if cfg.Listen != "" {
		values["listeners"] = cfg.Listen
	}
	return values
}

func (b *Broker) start() error {
	// The ports come first: a broker that cannot have them should not touch the data.
	listener, err := b.listen(b.settings.Listen, "--listen")
	if err != nil {
		return err
	}
	var httpListener net.Listener
	if b.settings.HTTP != "" {
		if httpListener, err = b.listen(b.settings.HTTP, "--http"); err != nil {
			return err
		}
	}

	b.store, err = engine.Open(engine.Options{
		Dir: b.settings.DataDir, BrokerID: b.settings.ID, Settings: b.settings.Storage, Logger: b.log,
	})
	if err != nil {
		return err
	}
	b.onClose(b.store.Close)
	b.replicas = replication.NewManager(b.settings.ID, b.store, b.log)
	if err := b.join(listener.Addr().(*net.TCPAddr).Port); err != nil {
		return err
	}
	b.replicas.ReportStrays()

	server, err := netpoll.Serve(listener, netpoll.Config{
		Loops:              b.settings.NetworkThreads,
		MaxFrameBytes:      b.settings.MaxRequestBytes,
		MaxConnections:     b.settings.MaxConnections,
		MaxBufferedBytes:   b.settings.QueuedMaxRequestBytes,
		IdleTimeout:        b.settings.ConnectionsMaxIdle,
		SendBufferBytes:    b.settings.SendBufferBytes,
		ReceiveBufferBytes: b.settings.ReceiveBufferBytes,
		Logger:             b.log,
	}, b.openSession)
	if err != nil {
		return err
	}
	b.onClose(server.Close)
	if httpListener != nil {
		b.httpAddr = httpListener.Addr().String()
		b.onClose(httpapi.Serve(httpListener, b.ready, b.log).Close)
	}
	b.workers.Go(b.confirmRemovals)
	b.workers.Go(b.watchStorage)
	return nil
}

// join makes the broker a cluster of one, on the metadata in its own folder.
func (b *Broker) join(boundPort int) error {
	embedded, err := meta.OpenEmbedded(filepath.Join(b.store.Dir(), metadataFile))
	if err != nil {
		return err
	}
	b.onClose(embedded.Close)
	session := embedded.Connect()
	b.onClose(session.Close)

	clusterID := cmp.Or(b.store.Identity().ClusterID, meta.FormatID(controller.NewTopicID()))
	if err := b.store.Bind(clusterID); err != nil {
		return err
	}
	b.controller, err = controller.Start(b.ctx, controller.Config{
		Store: session, BrokerID: b.settings.ID, ClusterID: clusterID, Settings: b.settings, Logger: b.log, OnImage: b.apply,
	})
	if err != nil {
		return err
	}
	b.onClose(func() error { b.controller.Close(); return nil })

	host, port := b.settings.Advertised(boundPort)
	b.addr = joinHostPort(host, port)
	_, err = b.controller.Register(b.ctx, meta.Broker{
		ID: b.settings.ID, Host: host, Port: port, Rack: b.settings.Rack, FolderID: b.store.Identity().FolderID,
	})
	return err
}

func (b *Broker) onClose(cleanup func() error) { b.cleanups = append(b.cleanups, cleanup) }

// watchStorage stops every partition when the store fails, and passes the failure on.
func (b *Broker) watchStorage() {
	select {
	case <-b.ctx.Done():
	case err := <-b.store.Failed():
		b.applyMu.Lock()
		defer b.applyMu.Unlock()
		b.replicas.Stop()
		b.failed <- err
	}
}

func (b *Broker) ready() error {
	if b.store.Err() != nil {
		return errors.New("storage has failed")
	}
	return nil
}

// Addr returns the address that clients are told to use.
func (b *Broker) Addr() string { return b.addr }

// HTTPAddr returns the address of the HTTP port, or "" if it is off.
func (b *Broker) HTTPAddr() string { return b.httpAddr }

// Failed delivers an error if storage fails for good. The broker then acknowledges nothing
// more, and should be closed.
func (b *Broker) Failed() <-chan error { return b.failed }

// Close stops the broker and makes all that it has stored durable.
func (b *Broker) Close() error { return b.close() }
