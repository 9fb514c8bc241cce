package txn

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/pause"
)

// fakeCluster takes a second over each request.
type fakeCluster struct {
	Cluster
	mu       sync.Mutex
	leaders  map[Partition]int32
	refusals map[Partition]*kerr.Error
	down     map[int32]bool
	requests int
	marked   map[Partition]int
}

func newFakeCourier(t *testing.T, leaders map[Partition]int32) (*courier, *fakeCluster) {
	f := &fakeCluster{leaders: leaders, marked: map[Partition]int{}}
	c := newCourier(f, slog.New(slog.NewTextHandler(t.Output(), nil)))
	t.Cleanup(c.close)
	return c, f
}

func (f *fakeCluster) Leader(p Partition) (int32, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	leader, exists := f.leaders[p]
	return leader, exists
}

func (f *fakeCluster) WriteMarkers(ctx context.Context, broker int32, req *kmsg.WriteTxnMarkersRequest) (*kmsg.WriteTxnMarkersResponse, error) {
	answered := pause.For(ctx, time.Second)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.requests++; !answered || f.down[broker] {
		return nil, io.EOF
	}
	resp := new(kmsg.WriteTxnMarkersResponse)
	for _, m := range req.Markers {
		var out kmsg.WriteTxnMarkersResponseMarker
		for _, t := range m.Topics {
			for _, index := range t.Partitions {
				result := kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index}
				if p := (Partition{t.Topic, index}); f.refusals[p] != nil {
					result.ErrorCode = f.refusals[p].Code
				} else {
					f.marked[p]++
				}
				out.Topics = append(out.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic, Partitions: []kmsg.WriteTxnMarkersResponseMarkerTopicPartition{result}})
			}
		}
		resp.Markers = append(resp.Markers, out)
	}
	return resp, nil
}

func TestMarkersShareRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := Partition{"t", 0}, Partition{"t", 1}
		c, f := newFakeCourier(t, map[Partition]int32{a: 1, b: 1})
		var deliveries sync.WaitGroup
		for range 100 {
			deliveries.Go(func() { c.deliver(t.Context(), &Transaction{Partitions: []Partition{a, b}}, 0) })
		}
		deliveries.Wait()
		if f.marked[a] != 100 || f.marked[b] != 100 || f.requests > maxRequests+1 {
			t.Errorf("%d requests wrote %v", f.requests, f.marked)
		}
	})
}

func TestMarkersAreSentAgainUntilEachPartitionHasOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		well, moved, leaderless, unreachable := Partition{"t", 0}, Partition{"t", 1}, Partition{"t", 2}, Partition{"t", 3}
		past, fenced, deleted := Partition{"t", 4}, Partition{"t", 5}, Partition{"u", 0}
		c, f := newFakeCourier(t, map[Partition]int32{well: 1, moved: 1, leaderless: meta.NoLeader, unreachable: 2, past: 1, fenced: 1, deleted: 2})
		f.down = map[int32]bool{2: true}
		f.refusals = map[Partition]*kerr.Error{moved: kerr.NotLeaderForPartition, past: kerr.InvalidProducerEpoch, fenced: kerr.TransactionCoordinatorFenced}
		time.AfterFunc(time.Minute, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.leaders = map[Partition]int32{well: 3, moved: 3, leaderless: 3, unreachable: 3, past: 3, fenced: 3}
			f.refusals = nil
		})
		delivered := c.deliver(t.Context(), &Transaction{Partitions: []Partition{well, moved, leaderless, unreachable, past, fenced, deleted}}, 0)
		want := map[Partition]int{well: 1, moved: 1, leaderless: 1, unreachable: 1, fenced: 1}
		if !delivered || !maps.Equal(f.marked, want) {
			t.Errorf("got %v and %v, want %v", delivered, f.marked, want)
		}
	})
}

func TestMarkersThatNobodyWaitsForAreNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, f := newFakeCourier(t, map[Partition]int32{somewhere[0]: 1})
		ctx, cancel := context.WithCancel(t.Context())
		var deliveries sync.WaitGroup
		for range 2 * maxRequests {
			deliveries.Go(func() {
				if c.deliver(ctx, &Transaction{Partitions: somewhere}, 0) {
					t.Error("a delivery that was called off succeeded")
				}
			})
			synctest.Wait()
		}
		cancel()
		deliveries.Wait()
		c.senders.Wait()
		if f.marked[somewhere[0]] != maxRequests {
			t.Errorf("got %v, want only the %d that were on their way", f.marked, maxRequests)
		}
	})
}
