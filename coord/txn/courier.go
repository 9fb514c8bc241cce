package txn

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/pause"
)

const (
	// maxRequests is how many may be on their way to one broker. Markers that come meanwhile
	// share the next, and a partition that is slow to commit does not hold up all others.
	maxRequests = 8
	// maxRequestPartitions bounds the size of one.
	maxRequestPartitions = 4096

	minRetryDelay = 5 * time.Millisecond
	maxRetryDelay = 250 * time.Millisecond
)

// A courier takes markers to the leaders of their partitions.
type courier struct {
	cluster    Cluster
	log        *slog.Logger
	complaints rate.Sometimes
	ctx        context.Context
	cancel     context.CancelFunc
	senders    sync.WaitGroup

	mu     sync.Mutex
	routes map[int32]*route
}

// A route is the way to one broker.
type route struct {
	waiting []parcel
	senders int
}

// A parcel is a transaction's markers for one broker.
type parcel struct {
	marker     kmsg.WriteTxnMarkersRequestMarker
	partitions []Partition
	// receipt gets those of the partitions that still need their marker, and has room.
	receipt chan<- []Partition
}

func newCourier(cluster Cluster, log *slog.Logger) *courier {
	c := &courier{cluster: cluster, log: log, complaints: rate.Sometimes{Interval: time.Second}, routes: map[int32]*route{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// close must follow the last deliver.
func (c *courier) close() {
	c.cancel()
	c.senders.Wait()
}

// deliver returns true once a decided transaction's markers have all committed, and false if
// ctx ends first.
func (c *courier) deliver(ctx context.Context, t *Transaction, coordinatorEpoch int32) bool {
	marker := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: t.ID, ProducerEpoch: t.Epoch, Committed: t.State == kmsg.TransactionStatePrepareCommit,
		CoordinatorEpoch: coordinatorEpoch, TransactionVersion: int8(t.protocol),
	}
	for left, delay := t.Partitions, minRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		if left = c.attempt(ctx, marker, left); len(left) == 0 {
			return true
		}
		if !pause.For(ctx, delay) {
			return false
		}
	}
}

// attempt sends each marker once, and returns the partitions that still need theirs.
func (c *courier) attempt(ctx context.Context, marker kmsg.WriteTxnMarkersRequestMarker, partitions []Partition) (left []Partition) {
	byLeader := map[int32][]Partition{}
	for _, p := range partitions {
		if leader, exists := c.cluster.Leader(p); exists && leader == meta.NoLeader {
			left = append(left, p)
		} else if exists {
			byLeader[leader] = append(byLeader[leader], p)
		}
	}
	receipts, posted := make(chan []Partition, len(byLeader)+len(partitions)/maxRequestPartitions), 0
	for leader, led := range byLeader {
		for some := range slices.Chunk(led, maxRequestPartitions) {
			marker.Topics = ByTopic(some, func(topic string, indexes []int32) kmsg.WriteTxnMarkersRequestMarkerTopic {
				return kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: topic, Partitions: indexes}
			})
			c.post(leader, parcel{marker, some, receipts})
			posted++
		}
	}
	for range posted {
		select {
		case failed := <-receipts:
			left = append(left, failed...)
		case <-ctx.Done():
			c.recall(receipts)
			return partitions
		}
	}
	return left
}

func (c *courier) post(broker int32, p parcel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.routes[broker]
	if r == nil {
		r = new(route)
		c.routes[broker] = r
	}
	if r.waiting = append(r.waiting, p); r.senders < maxRequests {
		r.senders++
		c.senders.Go(func() {
			for parcels := c.take(r); len(parcels) > 0; parcels = c.take(r) {
				c.send(broker, parcels)
			}
		})
	}
}

// recall drops the parcels of an attempt that nobody waits for, lest they arrive after the next one's.
func (c *courier) recall(receipt chan<- []Partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.routes {
		r.waiting = slices.DeleteFunc(r.waiting, func(p parcel) bool { return p.receipt == receipt })
	}
}

// take returns the parcels of a sender's next request. With none, the sender is done.
func (c *courier) take(r *route) []parcel {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := 0
	for partitions := 0; count < len(r.waiting) && partitions < maxRequestPartitions; count++ {
		partitions += len(r.waiting[count].partitions)
	}
	if count == 0 {
		r.senders--
	}
	parcels := slices.Clone(r.waiting[:count])
	r.waiting = slices.Delete(r.waiting, 0, count)
	return parcels
}

func (c *courier) send(broker int32, parcels []parcel) {
	req := &kmsg.WriteTxnMarkersRequest{Version: 2}
	for _, p := range parcels {
		req.Markers = append(req.Markers, p.marker)
	}
	resp, err := c.cluster.WriteMarkers(c.ctx, broker, req)
	for i, p := range parcels {
		if err != nil || i >= len(resp.Markers) {
			p.receipt <- p.partitions
		} else {
			p.receipt <- c.unmarked(p.partitions, &resp.Markers[i])
		}
	}
}

// unmarked returns the partitions of which an answer does not say that they are done.
func (c *courier) unmarked(partitions []Partition, answer *kmsg.WriteTxnMarkersResponseMarker) []Partition {
	done := make(map[Partition]bool, len(partitions))
	for _, t := range answer.Topics {
		for _, p := range t.Partitions {
			switch err := kerr.ErrorForCode(p.ErrorCode); {
			case err == nil, errors.Is(err, kerr.InvalidProducerEpoch): // there, the producer is past this transaction
				done[Partition{t.Topic, p.Partition}] = true
			case !kerr.IsRetriable(err):
				c.complaints.Do(func() {
					c.log.Warn("a marker was refused; will try again", "topic", t.Topic, "partition", p.Partition, "producer", answer.ProducerID, "error", err)
				})
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(partitions), func(p Partition) bool { return done[p] })
}
