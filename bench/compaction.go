package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

const (
	recordsPerKey = 4
	// lookInterval is how often a run looks whether the broker's background work is done.
	lookInterval = 5 * time.Millisecond
)

// Compaction fills one partition with load.MaxBytes of records under random keys, and times one
// pass over it, from when the topic becomes a compacted one. With the clock stopped, it checks that
// just the latest record of each key is left. The broker's cleaner must not rest for long.
func Compaction(ctx context.Context, load Load) (Result, error) {
	return withKeys(ctx, load, func(ctx context.Context, k *keyed) (Result, error) {
		result, err := k.measure(func(*meter) error {
			return k.compact(ctx, func() error {
				time.Sleep(lookInterval)
				return nil
			})
		})
		return k.resultOf(result, int64(len(k.keys))), err
	})
}

// ProduceBesideCompaction is Produce for as long as Compaction takes over another topic.
func ProduceBesideCompaction(ctx context.Context, load, compacted Load) (Result, error) {
	return withKeys(ctx, compacted, func(ctx context.Context, k *keyed) (Result, error) {
		return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
			producers, err := t.producers(ctx, load.Connections, load.PartitionsPerRequest)
			if err != nil {
				return Result{}, err
			}
			result, err := t.measure(func(m *meter) error {
				m.maxBatches = math.MaxInt64
				return k.compact(ctx, func() error {
					m.end = time.Now().Add(4 * lookInterval)
					return inParallel(producers, func(p *producer) error { return p.flood(m) })
				})
			})
			if err != nil {
				return Result{}, err
			}
			return result, t.checkStored(ctx, result.Records)
		})
	})
}

// A keyed topic has one partition. Its last three records have one key: the first of them goes
// when the pass ends, the second stays, and the third has a segment of its own, which seals the rest.
type keyed struct {
	*topic
	conn   *conn
	keys   []int32 // by offset
	latest []int64 // by key, the offset in the sealed segments
}

func withKeys(ctx context.Context, load Load, run func(context.Context, *keyed) (Result, error)) (Result, error) {
	const segments = 8
	load.Partitions = 1
	load.Settings = map[string]string{"segment.bytes": fmt.Sprint(max(load.MaxBytes/segments, 1<<20)), "segment.ms": "60000"}
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		k := newKeyed(t, max(load.MaxBytes/int64(load.RecordBytes), recordsPerKey))
		if err := k.write(ctx); err != nil {
			return Result{}, err
		}
		result, err := run(ctx, k)
		if err != nil {
			return Result{}, err
		}
		return result, t.readRecords(ctx, nil, map[int32]int64{0: int64(len(k.keys))}, k.survivorCheck())
	})
}

func newKeyed(t *topic, records int64) *keyed {
	random, last := rand.New(rand.NewPCG(3, 4)), int32(records/recordsPerKey)
	k := &keyed{topic: t, latest: make([]int64, last+1)}
	for range records {
		k.keys = append(k.keys, random.Int32N(last))
	}
	k.keys = append(k.keys, last, last, last)
	for offset, key := range k.keys[:len(k.keys)-1] {
		k.latest[key] = int64(offset)
	}
	return k
}

func (k *keyed) appendKey(dst []byte, offset int64) []byte {
	return strconv.AppendInt(append(dst, "customer-"...), int64(k.keys[offset]), 10)
}

func (k *keyed) write(ctx context.Context) error {
	lanes, err := k.connect(ctx, 1)
	if err != nil {
		return err
	}
	k.conn = lanes[0].conn
	now, sealed := time.Now(), int64(len(k.keys)-1)
	for from := int64(0); from < sealed && err == nil; from += k.payload.count() {
		err = k.writeBatch(from, min(from+k.payload.count(), sealed), now.Add(-time.Hour))
	}
	if err != nil {
		return err
	}
	return k.writeBatch(sealed, sealed+1, now)
}

func (k *keyed) writeBatch(from, to int64, stamp time.Time) error {
	records := make([]record.Record, 0, to-from)
	for offset := from; offset < to; offset++ {
		records = append(records, record.Record{Timestamp: stamp.UnixMilli(), Key: k.appendKey(make([]byte, 0, 24), offset), Value: k.payload.value(offset)})
	}
	batch := kmsg.ProduceRequestTopicPartition{Records: record.Build(record.BuildOptions{Codec: k.load.Codec}, records...)}
	resp, err := call[*kmsg.ProduceResponse](k.conn, &kmsg.ProduceRequest{
		Version: produceVersion, Acks: -1, TimeoutMillis: 30_000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: k.name, Partitions: []kmsg.ProduceRequestTopicPartition{batch}}},
	})
	if err != nil || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return errors.Join(errors.New("a keyed batch was not answered"), err)
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

// compact starts a pass, and calls meanwhile until that has ended.
func (k *keyed) compact(ctx context.Context, meanwhile func() error) error {
	err := k.set(ctx, "cleanup.policy", "compact")
	for deadline, left := time.Now().Add(answerTimeout), true; left && err == nil; {
		if time.Now().After(deadline) {
			return fmt.Errorf("the topic was not compacted in %v", answerTimeout)
		}
		if err = meanwhile(); err == nil {
			left, err = k.has(int64(len(k.keys) - 3))
		}
	}
	return err
}

// has says whether the partition still has a record.
func (k *keyed) has(offset int64) (bool, error) {
	c := consumer{lane: lane{conn: k.conn}, topic: k.name, spans: map[int32]*span{0: {next: offset}}}
	if err := c.exchange(); err != nil || len(c.response.Topics) != 1 || len(c.response.Topics[0].Partitions) != 1 {
		return false, errors.Join(errors.New("a fetch from the compacted topic was not answered"), err)
	}
	answer := &c.response.Topics[0].Partitions[0]
	batch, _, err := record.Split(answer.RecordBatches)
	if err != nil {
		return false, errors.Join(err, kerr.ErrorForCode(answer.ErrorCode))
	}
	for r, err := range batch.Records() {
		if err != nil || r.Offset == offset {
			return true, err
		}
	}
	return false, nil
}

// survivorCheck passes just the latest record of each key, in order, and the one in the last segment.
func (k *keyed) survivorCheck() func(*kgo.Record) error {
	var next int64
	var key []byte
	return func(r *kgo.Record) error {
		for next < int64(len(k.keys)-1) && k.latest[k.keys[next]] != next {
			next++
		}
		if r.Offset != next || next == int64(len(k.keys)) {
			return fmt.Errorf("compaction should have left offset %d next", next)
		}
		if key = k.appendKey(key[:0], next); !bytes.Equal(r.Key, key) || !bytes.Equal(r.Value, k.payload.value(next)) {
			return errNotSent
		}
		next++
		return nil
	}
}
