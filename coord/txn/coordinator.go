package txn

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/replication"
)

// markerPatience is how long a request waits for the markers of the transaction before it.
const markerPatience = time.Second

// A Cluster is what a coordinator needs of the brokers, its own among them.
type Cluster interface {
	// NewProducerID returns one that has never been used.
	NewProducerID(ctx context.Context) (int64, error)
	// Leader returns the broker that leads a partition, or meta.NoLeader. Its metadata must be
	// at least as new as what Follow was given, since no marker goes where nothing exists.
	Leader(p Partition) (broker int32, exists bool)
	// WriteMarkers has a broker serve a request, and answer in the request's order.
	WriteMarkers(ctx context.Context, broker int32, req *kmsg.WriteTxnMarkersRequest) (*kmsg.WriteTxnMarkersResponse, error)
}

// A Coordinator serves the transactional ids in the state topic's partitions that this broker
// leads. Its errors are those of package kerr.
type Coordinator struct {
	settings *config.TransactionSettings
	cluster  Cluster
	log      *slog.Logger
	shards   *machine.Runtime[*shard]
	courier  *courier

	complaints rate.Sometimes
}

// New returns a coordinator that has no ids until Follow gives it some.
func New(settings *config.TransactionSettings, cluster Cluster, log *slog.Logger) *Coordinator {
	c := &Coordinator{settings: settings, cluster: cluster, log: log, courier: newCourier(cluster, log)}
	c.complaints.Interval = time.Second
	c.shards = machine.New(func() *shard {
		return &shard{coordinator: c, entries: map[string]*entry{}, dropped: make(chan struct{})}
	}, log)
	return c
}

// Follow takes this broker's replicas of the state topic, after each change of the metadata.
func (c *Coordinator) Follow(replicas []*replication.Partition) { c.shards.Follow(replicas) }

// Close stops all work. What is unfinished is in the log, for the next coordinator.
func (c *Coordinator) Close() {
	c.shards.Close()
	c.courier.close()
}

// Init gives an id a new instance, which fences the one before and aborts what that has open.
// was is NoProducer, unless an instance asks for a new epoch of its own.
func (c *Coordinator) Init(ctx context.Context, id string, timeoutMs int32, was Producer) (Producer, error) {
	if timeoutMs <= 0 || int64(timeoutMs) > c.settings.MaxTimeout.Milliseconds() {
		return NoProducer, kerr.InvalidTransactionTimeout
	}
	t, err := c.change(ctx, id, func(d *draft) error { return d.initialise(was, timeoutMs) })
	return t.Producer, err
}

// Add makes partitions part of the producer's transaction, which it opens if need be.
func (c *Coordinator) Add(ctx context.Context, id string, p Producer, partitions []Partition, protocol Protocol) error {
	_, err := c.change(ctx, id, func(d *draft) error { return d.add(p, partitions, protocol) })
	return err
}

// Verify returns the producer's transaction, which has partitions only if it is open. It is on
// the way of Produce, so its success waits for no write of its own.
func (c *Coordinator) Verify(ctx context.Context, id string, p Producer) (Transaction, error) {
	return c.change(ctx, id, func(d *draft) error {
		err := d.check(p)
		d.mayBeStale = err == nil && d.open()
		return err
	})
}

// End commits or aborts the producer's transaction, and gives done the producer of the next one.
// The outcome is then certain, though the markers are still on their way. It returns what
// machine.Start does.
func (c *Coordinator) End(caller machine.Caller, id string, p Producer, commit bool, protocol Protocol, done func(Producer, error)) bool {
	rule := func(d *draft) error { return d.end(p, commit, protocol) }
	if caller.MayBlock {
		t, err := c.change(caller.Context, id, rule)
		done(t.successor(), err)
		return true
	}
	next, spareID := NoProducer, int64(noID)
	return validID(id) && machine.Start(caller, c.shards, id, func(sh *shard, s *machine.Step) error {
		if e := sh.entries[id]; e == nil || !e.open() || len(e.Partitions) > maxRequestPartitions {
			return machine.ErrWouldBlock
		}
		o := sh.run(s, id, rule, &spareID)
		if errors.Is(o.err, errNeedsID) {
			return machine.ErrWouldBlock
		}
		next = o.successor()
		return o.err
	}, func(err error) {
		if err != nil {
			next = NoProducer
		}
		done(next, err)
	})
}

func validID(id string) bool { return id != "" && len(id) <= math.MaxInt16 }

// Describe returns an id's transaction.
func (c *Coordinator) Describe(ctx context.Context, id string) (Transaction, error) {
	if id == "" {
		return unknownID, kerr.InvalidRequest
	}
	t, err := machine.Do(ctx, c.shards, id, func(sh *shard, s *machine.Step) Transaction { return sh.current(s, id) })
	if err == nil && t.ID == noID {
		err = kerr.TransactionalIDNotFound
	}
	return t, err
}

// List returns the transactions of all this broker's ids.
func (c *Coordinator) List(ctx context.Context) (map[string]Transaction, error) {
	all := map[string]Transaction{}
	for _, partition := range c.shards.Partitions() {
		_, err := machine.DoOn(ctx, c.shards, partition, func(sh *shard, s *machine.Step) (none struct{}) {
			for id := range sh.entries {
				all[id] = sh.current(s, id)
			}
			return none
		})
		if err != nil { // clients ask again on this code, and give up on NOT_COORDINATOR
			return nil, kerr.CoordinatorLoadInProgress
		}
	}
	return all, nil
}

// timeOut aborts a transaction whose time is up, however long that takes.
func (c *Coordinator) timeOut(ctx context.Context, id string, startMs int64) {
	for {
		var aborted bool
		_, err := c.change(ctx, id, func(d *draft) error {
			err := d.timeOut(startMs)
			aborted = d.changed
			return err
		})
		if err == nil && aborted {
			c.log.Info("aborting a transaction that has timed out", "transactional_id", id)
		}
		if err == nil || !pause.For(ctx, maxRetryDelay) {
			return
		}
	}
}

// An outcome is what one run of a rule came to.
type outcome struct {
	Transaction
	err error
	// With CONCURRENT_TRANSACTIONS, there is a point in another run once either is closed.
	marked, dropped <-chan struct{}
}

// change runs a rule on an id's transaction once that is not waiting for markers, and returns
// the transaction as it has committed. With an error, it has no producer.
func (c *Coordinator) change(ctx context.Context, id string, rule func(*draft) error) (Transaction, error) {
	if !validID(id) {
		return unknownID, kerr.InvalidRequest
	}
	giveUp, spareID := time.Now().Add(markerPatience), int64(noID)
	for {
		o, err := machine.Do(ctx, c.shards, id, func(sh *shard, s *machine.Step) outcome { return sh.run(s, id, rule, &spareID) })
		switch {
		case err != nil:
			return unknownID, err
		case o.err == nil:
			return o.Transaction, nil
		case errors.Is(o.err, errNeedsID):
			if spareID, err = c.cluster.NewProducerID(ctx); err != nil {
				return unknownID, kerr.CoordinatorLoadInProgress
			}
		case !errors.Is(o.err, kerr.ConcurrentTransactions) || !o.await(ctx, giveUp):
			return unknownID, o.err
		}
	}
}

func (o *outcome) await(ctx context.Context, giveUp time.Time) bool {
	select {
	case <-o.marked:
	case <-o.dropped:
	case <-time.After(time.Until(giveUp)):
		return false
	case <-ctx.Done():
		return false
	}
	return true
}

// run is one step of change. A rule that writes uses up the spare id.
func (sh *shard) run(s *machine.Step, id string, rule func(*draft) error, spareID *int64) outcome {
	d := draft{Transaction: sh.current(s, id), nowMs: s.Now.UnixMilli(), spareID: *spareID}
	err := error(kerr.ConcurrentTransactions)
	if !d.decided() {
		err = rule(&d)
	}
	if d.changed {
		if c := sh.coordinator; !sh.hasRoom(id, &d.Transaction) {
			c.complaints.Do(func() { c.log.Warn("refusing more ids or partitions: transaction.state.max.bytes is used up") })
			return outcome{err: kerr.PolicyViolation}
		}
		*spareID = noID
		sh.write(s, id, &d.Transaction)
	}
	// By an old state, a commit could pass for the repeat of an earlier one, or a producer for fenced.
	if !d.mayBeStale && !d.decided() && !errors.Is(err, errNeedsID) {
		if err := s.Confirm(); err != nil {
			return outcome{err: err}
		}
	}
	o := outcome{Transaction: d.Transaction, err: err, dropped: sh.dropped}
	if d.decided() {
		o.marked = sh.entries[id].marked
	}
	return o
}
