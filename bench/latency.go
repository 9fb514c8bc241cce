package bench

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	maxRate = 1_000_000

	// headStart lets the consumers' first Fetch reach the broker before the first record does.
	headStart = 20 * time.Millisecond
	// timerSlack is how late the kernel may end a sleep. That last stretch is spun.
	timerSlack = 80 * time.Microsecond
)

// Latency sends load.Rate batches a second, to each partition in turn, while one consumer for
// each leader waits for them. Times count from when a batch was due to be sent, so that a stall
// shows in every batch that it held up and not only in the first.
func Latency(ctx context.Context, load Load) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) { return t.pace(ctx) })
}

func (t *topic) pace(ctx context.Context) (Result, error) {
	load := t.load
	if load.Rate < 1 || load.Rate > maxRate {
		return Result{}, fmt.Errorf("the rate must be from 1 to %d", maxRate)
	}
	s := schedule{interval: time.Second / time.Duration(load.Rate), partitions: int64(load.Partitions)}
	s.batches = max(1, int64(load.Duration/s.interval))
	if load.MaxBytes > 0 {
		s.batches = min(s.batches, max(1, load.MaxBytes/int64(len(t.payload.batch))))
	}
	return t.runSchedule(ctx, &s)
}

// schedule says when each batch is due. Batch i goes to partition i modulo the partitions.
type schedule struct {
	start      time.Time
	interval   time.Duration
	partitions int64
	batches    int64
}

// due is the time of a partition's nth batch.
func (s *schedule) due(partition int32, n int64) time.Time {
	return s.start.Add(time.Duration(n*s.partitions+int64(partition)) * s.interval)
}

// share is how many batches a partition gets.
func (s *schedule) share(partition int32) int64 {
	return (s.batches + s.partitions - 1 - int64(partition)) / s.partitions
}

// readers returns load.Consumers consumers for each leader, each of all its partitions.
func (t *topic) readers(ctx context.Context) (all []*consumer, _ error) {
	for range min(max(t.load.Consumers, 1), maxConnections) {
		consumers, err := t.consumers(ctx, 1)
		if err != nil {
			return nil, err
		}
		all = append(all, consumers...)
	}
	return all, nil
}

// pacedProducer is a producer whose sends and answers are on different goroutines.
type pacedProducer struct {
	*producer
	slots chan struct{}  // one for each request in flight
	dues  chan time.Time // of those requests
}

func (t *topic) runSchedule(ctx context.Context, s *schedule) (Result, error) {
	// An offset tells when its batch was due only if the partition has a single writer.
	connections := t.load.Connections
	for _, partitions := range t.leaders {
		connections = min(connections, len(partitions))
	}
	group, ctx := errgroup.WithContext(ctx)
	producers, err := t.producers(ctx, connections, 1)
	if err != nil {
		return Result{}, err
	}
	consumers, err := t.readers(ctx)
	if err != nil {
		return Result{}, err
	}
	ends := make(map[int32]int64)
	for index := range int32(s.partitions) {
		ends[index] = s.share(index) * t.payload.count()
	}

	acked, delivered := newHistogram(), newHistogram()
	s.start = time.Now().Add(headStart)
	for _, c := range consumers {
		group.Go(func() error {
			for c.seek(nil, ends); !c.done(); {
				err := c.fetch(func(partition int32, offset int64) {
					delivered.add(time.Since(s.due(partition, offset/t.payload.count())))
				})
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	sleepUntil(s.start.Add(-time.Millisecond)) // the head start is not part of the run
	result, err := t.measure(func(m *meter) error {
		writers := make(map[int32]*pacedProducer)
		for _, p := range producers {
			paced := &pacedProducer{p, make(chan struct{}, inFlight), make(chan time.Time, inFlight)}
			for _, index := range p.partitions {
				writers[index] = paced
			}
			group.Go(func() error { return paced.collect(ctx, s, m, acked) })
		}
		group.Go(func() error { return s.send(ctx, writers) })
		return group.Wait()
	})
	result.Acknowledged, result.Delivered = acked.percentiles(), delivered.percentiles()
	return result, err
}

func (s *schedule) send(ctx context.Context, writers map[int32]*pacedProducer) error {
	for i := range s.batches {
		partition := int32(i % s.partitions)
		p, due := writers[partition], s.due(partition, i/s.partitions)
		sleepUntil(due)
		select {
		case p.slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		p.queueNext() // a lane's requests are in the order of its partitions
		if err := p.flush(); err != nil {
			return err
		}
		p.dues <- due
	}
	return nil
}

func (p *pacedProducer) collect(ctx context.Context, s *schedule, m *meter, acked *histogram) error {
	var batches int64
	for _, index := range p.partitions {
		batches += s.share(index)
	}
	for range batches {
		select {
		case due := <-p.dues:
			if _, err := p.awaitAck(); err != nil {
				return err
			}
			acked.add(time.Since(due))
			m.batches.Add(1)
			<-p.slots
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// sleepUntil sleeps in the kernel, because Go's timers round short waits up to a millisecond,
// which is more than the times being measured.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		if left > timerSlack {
			timeout := unix.NsecToTimeval(int64(left - timerSlack))
			_, _ = unix.Select(0, nil, nil, nil, &timeout) // when interrupted, go round again
		}
	}
}
