//go:build e2e

package e2e

import (
	"bufio"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/bench/launch"
)

// slowestRoundTrip is far above what a client sees, so that a busy machine passes.
const slowestRoundTrip = 20 * time.Second

// A siege is a broker with bad clients, and one good one that sends a record and reads it back,
// over and over.
type siege struct {
	*launch.Broker
	t *testing.T
}

// besiege runs bad clients against a new broker with the given settings. Throughout, its memory must
// stay under the cap, and the good client must be served records of the given size.
func besiege(t *testing.T, capMiB int64, recordBytes int, settings []string, misbehave func(siege)) {
	const topic = "good"
	t.Setenv("GOMAXPROCS", "2") // Some limits are for each core.
	b := newWeir(t, released)
	b.Set(settings...)
	check(t, b.Start(t.Context()))
	createTopic(t, b, topic, 1)
	good, ctx := connect(t, b, kgo.ConsumeTopics(topic), kgo.ProducerLinger(0)), bounded(t)
	var trips []time.Duration
	roundTrip := func() error {
		began := time.Now()
		if err := good.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: make([]byte, recordBytes)}).FirstErr(); err != nil {
			return err
		}
		err := good.PollRecords(ctx, 1).Err()
		trips = append(trips, time.Since(began))
		return err
	}
	check(t, roundTrip())
	trips = nil

	var peak int64
	var watchers sync.WaitGroup
	over := make(chan struct{})
	repeat := func(look func() error) {
		for last := false; !last; {
			select {
			case <-over:
				last = true
			case <-time.After(5 * time.Millisecond):
			}
			if err := look(); err != nil {
				t.Error(err)
				return
			}
		}
	}
	watchers.Go(func() { repeat(roundTrip) })
	watchers.Go(func() {
		repeat(func() error {
			resident, err := residentBytes(b)
			peak = max(peak, resident>>20)
			return err
		})
	})
	func() {
		defer watchers.Wait()
		defer close(over)
		misbehave(siege{b, t})
	}()
	if t.Failed() {
		return
	}
	slices.Sort(trips)
	slowest := trips[len(trips)-1]
	t.Logf("peak memory %d MiB; %d round trips: median %v, 99th percentile %v, slowest %v", peak, len(trips), trips[len(trips)/2], trips[len(trips)*99/100], slowest)
	if peak > capMiB || slowest > slowestRoundTrip {
		t.Errorf("want at most %d MiB and %v", capMiB, slowestRoundTrip)
	}
}

func (s siege) dial() rawConn {
	s.t.Helper()
	return dialRaw(s.t, s.Addr)
}

// atOnce runs work on n connections together.
func (s siege) atOnce(n int, work func(rawConn) error) {
	s.t.Helper()
	var clients sync.WaitGroup
	defer clients.Wait()
	for range n {
		c := s.dial()
		clients.Go(func() {
			if err := work(c); err != nil {
				s.t.Error(err)
			}
			_ = c.Close()
		})
	}
}

// flood pipelines n requests, and returns how many were answered with each code.
func flood[Resp kmsg.Response](s siege, n int, request func(i int) kmsg.Request, code func(Resp) int16) map[*kerr.Error]int {
	s.t.Helper()
	c, like := s.dial(), request(0)
	var sender sync.WaitGroup
	defer sender.Wait()
	defer func() { _ = c.Close() }()
	sender.Go(func() {
		w := bufio.NewWriter(c)
		for i := range n {
			_, _ = w.Write(frameOf(request(i))) // The reader meets the same error.
		}
		_ = w.Flush()
	})
	counts := map[*kerr.Error]int{}
	for range n {
		resp, err := answerTo[Resp](c, like)
		check(s.t, err)
		counts[kerr.TypedErrorForCode(code(resp))]++
	}
	return counts
}

// awaitCoordinators has both internal topics made and loaded.
func (s siege) awaitCoordinators() {
	c := s.dial()
	for kind := range int8(2) {
		_, err := exchange[kmsg.Response](c, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorType: kind})
		check(s.t, err)
	}
	eventually(s.t, "the coordinators have loaded", func() bool {
		groups, err := exchange[*kmsg.ListGroupsResponse](c, &kmsg.ListGroupsRequest{})
		check(s.t, err)
		transactions, err := exchange[*kmsg.ListTransactionsResponse](c, &kmsg.ListTransactionsRequest{})
		check(s.t, err)
		return groups.ErrorCode == 0 && transactions.ErrorCode == 0
	})
}

func (s siege) apis() []kmsg.ApiVersionsResponseApiKey {
	resp, err := exchange[*kmsg.ApiVersionsResponse](s.dial(), &kmsg.ApiVersionsRequest{})
	check(s.t, err)
	return resp.ApiKeys
}
