package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// A key has the serial number of its batch, and then its record's place in the batch.
	keyFormat, keyPrefix, serialFormat = "order-%09d-%03d", "order-", "%09d"
	// unindexedBytes is how much of a partition's end Weir leaves out of its key index.
	unindexedBytes = 64 << 10
)

// Lookups is what Find measured.
type Lookups struct {
	Result                  // of the writing
	CatchUp time.Duration   // from its end until a lookup read next to nothing
	Indexed []time.Duration // shortest first
	Scan    time.Duration
}

// Find fills a Weir topic that has key.index with records, each under a key of its own. It then times
// lookups of random keys in all partitions, and one more without the index. Each must find just its record.
func Find(ctx context.Context, load Load, records int64, lookups int) (l Lookups, err error) {
	load.Duration = 10 * answerTimeout
	l.Result, err = withSearch(ctx, load, true, func(ctx context.Context, s *searched) (Result, error) {
		s.load.MaxBytes = (records/s.payload.count() + 1) * int64(len(s.payload.batch))
		written, err := s.floodWith(s.producers)
		if err != nil {
			return Result{}, err
		}
		acked, random, filled := acknowledged(s.producers), rand.New(rand.NewPCG(5, 6)), time.Now()
		lookUp := func() (scanned int64, _ time.Duration, _ error) {
			partition, began := random.Int32N(int32(load.Partitions)), time.Now()
			scanned, err := s.lookUp(ctx, partition, random.Int64N(acked[partition]), func() {})
			return scanned, time.Since(began), err
		}
		few := int64(load.Partitions*(unindexedBytes/len(s.payload.batch)+1)+4) * s.payload.count()
		for scanned := few + 1; err == nil && scanned > few; l.CatchUp = time.Since(filled) {
			if scanned, _, err = lookUp(); l.CatchUp > answerTimeout {
				err = fmt.Errorf("after %v, a lookup still reads %d records", answerTimeout, scanned)
			}
		}
		for l.Indexed = make([]time.Duration, lookups); err == nil && lookups > 0; lookups-- {
			_, l.Indexed[lookups-1], err = lookUp()
		}
		if slices.Sort(l.Indexed); err == nil {
			err = s.set(ctx, "key.index", "false")
		}
		if err != nil {
			return Result{}, err
		}
		var scanned int64
		if scanned, l.Scan, err = lookUp(); err == nil && scanned != total(acked) {
			err = fmt.Errorf("a scan has read %d records of %d", scanned, total(acked))
		}
		return written, err
	})
	return l, err
}

// ProduceKeyed is Produce with a new key for each record, timed after it has run for leadIn. With
// searching, the topic has key.index, and one lookup follows another throughout.
func ProduceKeyed(ctx context.Context, load Load, leadIn time.Duration, searching bool) (Result, error) {
	return withSearch(ctx, load, searching, func(ctx context.Context, s *searched) (result Result, err error) {
		if searching {
			stop := s.keepLookingUp(ctx)
			defer func() { err = errors.Join(err, stop()) }()
		}
		s.load.Duration = leadIn
		if _, err := s.floodWith(s.producers); err != nil {
			return Result{}, err
		}
		s.load.Duration = load.Duration
		if result, err = s.floodWith(s.producers); err == nil {
			_, err = s.endsOf(ctx, total(acknowledged(s.producers)))
		}
		return result, err
	})
}

// A searched topic has a producer for each partition, which has written to it.
type searched struct {
	*topic
	producers []*producer
	cluster   find.Cluster
}

func withSearch(ctx context.Context, load Load, indexed bool, run func(context.Context, *searched) (Result, error)) (Result, error) {
	load.Connections, load.PartitionsPerRequest, load.Codec = load.Partitions, 1, record.None
	load.Settings = map[string]string{"key.index": fmt.Sprint(indexed)}
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		client, err := load.newClient(find.ClientOptions()...)
		if err != nil {
			return Result{}, err
		}
		defer client.Close()
		for i := range t.payload.records {
			t.payload.records[i].Key = fmt.Appendf(nil, keyFormat, 0, i)
		}
		t.payload.batch = record.Build(record.BuildOptions{}, t.payload.records...)
		s := &searched{topic: t, cluster: find.Via(client)}
		if s.producers, err = t.producers(ctx, load.Connections, 1); err != nil {
			return Result{}, err
		}
		for _, p := range s.producers {
			s.numberKeys(p)
		}
		if err := inParallel(s.producers, (*producer).prime); err != nil {
			return Result{}, err
		}
		return run(ctx, s)
	})
}

// numberKeys has a producer put the next serial number into each batch that it sends.
func (s *searched) numberKeys(p *producer) {
	var places []int
	for _, r := range s.payload.records {
		places = append(places, bytes.Index(s.payload.batch, r.Key)+len(keyPrefix))
	}
	for len(p.requests) < inFlight { // those that are queued together must differ
		p.requests, p.groups = append(p.requests, slices.Clone(p.requests[0])), append(p.groups, p.groups[0])
	}
	var digits []byte
	p.vary = func(r request) {
		batch := r[len(r)-len(s.payload.batch):]
		digits = fmt.Appendf(digits[:0], serialFormat, s.serial(p.partitions[0], int64(p.sent)))
		for _, at := range places {
			copy(batch[at:], digits)
		}
		record.Batch(batch).Seal()
	}
}

func (s *searched) serial(partition int32, batch int64) int64 {
	return batch*int64(s.load.Partitions) + int64(partition)
}

// lookUp searches the whole topic for the key of one record, and calls hit as it gets that.
func (s *searched) lookUp(ctx context.Context, partition int32, offset int64, hit func()) (scanned int64, err error) {
	q := find.NewQuery(s.name)
	q.Key = fmt.Appendf(nil, keyFormat, s.serial(partition, offset/s.payload.count()), offset%s.payload.count())
	summary, err := find.Run(ctx, s.cluster, q, answerTimeout, func(in int32, found []record.Record) error {
		if in != partition || found[0].Offset != offset || !bytes.Equal(found[0].Value, s.payload.value(offset)) {
			return fmt.Errorf("key %s is not that of partition %d, offset %d", q.Key, in, found[0].Offset)
		}
		hit()
		return nil
	})
	if err == nil && summary.Found != 1 {
		err = fmt.Errorf("key %s was found %d times", q.Key, summary.Found)
	}
	return summary.Scanned, err
}

// keepLookingUp returns once a lookup has found its record.
func (s *searched) keepLookingUp(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	begun, result := make(chan struct{}), make(chan error, 1)
	hit := sync.OnceFunc(func() { close(begun) })
	go func() {
		defer hit()
		var err error
		for offset := int64(0); err == nil; offset = (offset + 1) % s.payload.count() {
			_, err = s.lookUp(ctx, 0, offset, hit)
			time.Sleep(lookInterval)
		}
		if errors.Is(err, context.Canceled) {
			err = nil
		}
		result <- err
	}()
	<-begun
	return func() error {
		cancel()
		return <-result
	}
}
