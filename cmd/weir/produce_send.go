package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// maxLineBytes bounds one line, and also all lines in flight. It keeps
	// requests under a broker's default socket.request.max.bytes.
	maxLineBytes = 64 << 20
	// batchOverhead is the most that a batch of one record adds to its value, and fieldOverhead what a key
	// or a header adds to its bytes.
	batchOverhead, fieldOverhead = 80, 10
	// minBatchBytes is the lowest batch limit that kgo accepts.
	minBatchBytes = 512
	// stickyBytes is how much goes to one partition before records with no key move on, as by kgo's default.
	stickyBytes = 64 << 10
	// spareSlack keeps short lines from holding on to the buffers of long ones.
	spareSlack = 256
	// anyPartition leaves a record's partition to its key.
	anyPartition = -1
)

// errAllAcknowledged is the one cause for produce to finish that is no failure.
var errAllAcknowledged = errors.New("every line was acknowledged")

// A producer sends lines in order. A topic's limit applies after compression,
// but kgo's before it, so lines that fit only once compressed need a client of their own.
type producer struct {
	destination
	batched, alone *kgo.Client
	acknowledged   atomic.Int64
	spare          sync.Pool // of *line
	finish         context.CancelCauseFunc
}

func newProducer(flags *clientFlags, to destination, codec kgo.CompressionCodec, namesPartitions bool) (p *producer, err error) {
	common := []kgo.Opt{
		kgo.DefaultProduceTopic(to.topic), kgo.MaxBufferedRecords(30_000), kgo.MaxBufferedBytes(maxLineBytes),
		kgo.RecordDeliveryTimeout(flags.timeout), kgo.AllowIdempotentProduceCancellation(),
	}
	if namesPartitions {
		common = append(common, kgo.RecordPartitioner(partitioner{}))
	}
	p = &producer{destination: to}
	p.batched, err = flags.newClient(append(common, kgo.ProducerLinger(2*time.Millisecond),
		kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(int32(max(to.limit, minBatchBytes))))...)
	if err != nil {
		return nil, err
	}
	p.alone, err = flags.newClient(append(common,
		kgo.ProducerBatchCompression(kgo.GzipCompression()), kgo.ProducerBatchMaxBytes(maxLineBytes+batchOverhead))...)
	if err != nil {
		p.batched.Close()
		return nil, err
	}
	return p, nil
}

func (p *producer) close() {
	p.alone.Close()
	p.batched.Close()
}

// A partitioner keeps the partition that a record names. Otherwise it is kgo's default, which hashes a key as the Java client does.
type partitioner struct{ kgo.TopicBackupPartitioner }

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return partitioner{kgo.UniformBytesPartitioner(stickyBytes, true, true, nil).ForTopic(topic).(kgo.TopicBackupPartitioner)}
}

func (partitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != anyPartition || r.Key != nil
}

func (p partitioner) PartitionByBackup(r *kgo.Record, n int, backup kgo.TopicBackupIter) int {
	if r.Partition != anyPartition {
		return int(r.Partition)
	}
	return p.TopicBackupPartitioner.PartitionByBackup(r, n, backup)
}

// run sends all of the input, or the lines before the first that is no record.
func (p *producer) run(ctx context.Context, in io.Reader, format *inputFormat) error {
	ctx, p.finish = context.WithCancelCause(ctx)
	// The input is read aside, so that a failure is reported without waiting for more of it.
	go func() {
		input := &timedReader{Reader: in}
		err := format.eachLine(input, func(number int64, text []byte) error {
			l := p.spareLine()
			l.number, l.text = number, append(l.text[:0], text...)
			l.Record = kgo.Record{Timestamp: input.readAt}
			if err := format.parse(l.text, &l.Record); err != nil {
				return fmt.Errorf("line %d is not a record: %w", number, err)
			} else if int(l.Partition) >= p.partitions {
				return fmt.Errorf("line %d: %w. With --repartition, keys choose partitions", number, errNoPartition(p.topic, l.Partition, p.partitions))
			}
			p.send(ctx, l)
			return ctx.Err()
		})
		p.finish(cmp.Or(p.batched.Flush(ctx), err, errAllAcknowledged))
	}()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, errAllAcknowledged) {
		return fmt.Errorf("%w (lines acknowledged: %d)", err, p.acknowledged.Load())
	}
	return nil
}

// A line is a record in flight. It is used again afterwards, since collecting garbage would take
// a third of the time.
type line struct {
	text   []byte // never nil, since an empty line is no tombstone
	number int64
	settle func(*kgo.Record, error)
	kgo.Record
}

func (p *producer) spareLine() *line {
	if l, ok := p.spare.Get().(*line); ok {
		return l
	}
	l := &line{text: []byte{}}
	l.settle = func(_ *kgo.Record, err error) { p.settle(l, err) }
	return l
}

// batchBytes is the most that a batch of this record alone takes.
func (l *line) batchBytes() int {
	n := batchOverhead + len(l.Value)
	if l.Key != nil {
		n += fieldOverhead + len(l.Key)
	}
	for _, h := range l.Headers {
		n += fieldOverhead + len(h.Key) + len(h.Value)
	}
	return n
}

func (p *producer) settle(l *line, err error) {
	switch {
	case err == nil:
		p.acknowledged.Add(1)
		if cap(l.text) <= 2*len(l.text)+spareSlack {
			p.spare.Put(l)
		}
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		p.finish(fmt.Errorf("line %d has %d bytes, too many for the topic's batches of %d: split it, or raise the topic's max.message.bytes",
			l.number, len(l.text), p.limit))
	default:
		p.finish(fmt.Errorf("line %d was not acknowledged: %w", l.number, err))
	}
}

func (p *producer) send(ctx context.Context, l *line) {
	if p.limit >= minBatchBytes && l.batchBytes() <= p.limit {
		p.batched.Produce(ctx, &l.Record, l.settle)
	} else if p.batched.Flush(ctx) == nil && ctx.Err() == nil {
		p.settle(l, p.alone.ProduceSync(ctx, &l.Record).FirstErr())
	}
}

// A timedReader gives the lines of one read their time, for one look at the clock.
type timedReader struct {
	io.Reader
	readAt time.Time
}

func (r *timedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.readAt = time.Now()
	return n, err
}
