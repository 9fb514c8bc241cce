package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/pause"
)

const (
	steadyTick = 10 * time.Millisecond
	// eagerness is the client's retry back-off, and the age at which it asks for metadata again.
	eagerness = 50 * time.Millisecond
	// silenceTimeout is how long the client waits for a request that has no timeout of its own.
	// It asks one broker at a time for metadata, so a frozen one blinds it for this long.
	silenceTimeout = 500 * time.Millisecond
)

// SteadyLoad says what a Steady writes.
type SteadyLoad struct {
	Brokers     []string
	Topic       string // exists, is empty, and has no other writer
	Partitions  int
	RecordBytes int
	Rate        int // records a second, dealt to the partitions in turn

	Options []kgo.Opt // of each client, such as TLS and a login
}

func (l SteadyLoad) connect(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(l.Options, opts)...)
}

// A Steady is an idempotent franz-go producer at acks=all that keeps writing while brokers fail.
// Its records are numbered, so one that is lost, repeated or out of place is found.
type Steady struct {
	load    SteadyLoad
	client  *kgo.Client
	stop    context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	sent    []int64 // by partition
	acked   []int64
	longest time.Duration
	failure error // the first
}

// StartSteady starts to write. The caller must Close it.
func StartSteady(load SteadyLoad) (*Steady, error) {
	client, err := load.connect(kgo.SeedBrokers(load.Brokers...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0),
		kgo.RetryBackoffFn(func(int) time.Duration { return eagerness }), kgo.MetadataMinAge(eagerness), kgo.MetadataMaxAge(eagerness),
		kgo.RequestTimeoutOverhead(silenceTimeout), kgo.MaxBufferedRecords(1<<20),
		kgo.StopProducerOnDataLossDetected()) // or it would carry on under a new epoch
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Steady{
		load: load, client: client, stop: stop, stopped: make(chan struct{}),
		sent: make([]int64, load.Partitions), acked: make([]int64, load.Partitions),
	}
	go s.write(ctx)
	return s, nil
}

func (s *Steady) write(ctx context.Context) {
	defer close(s.stopped)
	ticks := time.NewTicker(steadyTick)
	defer ticks.Stop()
	perTick := max(s.load.Rate/int(time.Second/steadyTick), 1)
	for turn := 0; ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks.C:
			for range perTick {
				s.send(context.WithoutCancel(ctx), int32(turn%s.load.Partitions), now)
				turn++
			}
		}
	}
}

func (s *Steady) send(ctx context.Context, partition int32, due time.Time) {
	s.mu.Lock()
	n := s.sent[partition]
	s.sent[partition]++
	s.mu.Unlock()
	s.client.Produce(ctx, &kgo.Record{Topic: s.load.Topic, Partition: partition, Value: s.value(partition, n)}, func(r *kgo.Record, err error) {
		if err == nil && r.Offset != n {
			err = fmt.Errorf("acknowledged at offset %d", r.Offset)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if err != nil && s.failure == nil {
			s.failure = fmt.Errorf("record %d of partition %d: %w", n, partition, err)
		}
		s.acked[partition]++
		s.longest = max(s.longest, time.Since(due))
	})
}

func (s *Steady) value(partition int32, n int64) []byte {
	word := fmt.Appendf(nil, "%d.%d;", partition, n)
	return bytes.Repeat(word, s.load.RecordBytes/len(word)+1)[:s.load.RecordBytes]
}

// AwaitProgress waits until every partition has acknowledged a record that was sent after the call.
// It returns the longest that a record has waited since it last returned, or any record's failure.
func (s *Steady) AwaitProgress(ctx context.Context) (longest time.Duration, err error) {
	s.mu.Lock()
	sent := slices.Clone(s.sent)
	s.mu.Unlock()
	for partition := 0; ; {
		s.mu.Lock()
		for partition < len(sent) && s.acked[partition] > sent[partition] {
			partition++
		}
		done := partition == len(sent) || s.failure != nil
		if done {
			longest, err, s.longest = s.longest, s.failure, 0
		}
		s.mu.Unlock()
		if done {
			return longest, err
		}
		if !pause.For(ctx, steadyTick) {
			return 0, fmt.Errorf("wait for partition %d to take a write: %w", partition, ctx.Err())
		}
	}
}

// Finish stops writing and waits for every answer.
func (s *Steady) Finish(ctx context.Context) error {
	s.stop()
	<-s.stopped
	err := s.client.Flush(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(err, s.failure)
}

// Verify finishes, and checks by way of the given brokers that the topic holds just what was written.
func (s *Steady) Verify(ctx context.Context, brokers []string) error {
	if err := s.Finish(ctx); err != nil {
		return err
	}
	client, err := s.load.connect(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(s.load.Topic), kgo.MetadataMinAge(eagerness))
	if err != nil {
		return err
	}
	defer client.Close()
	for read := make([]int64, len(s.sent)); !slices.Equal(read, s.sent); {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read the records back: %w", err)
		}
		for r := range fetches.RecordsAll() {
			n := read[r.Partition]
			if n == s.sent[r.Partition] || r.Offset != n || !bytes.Equal(r.Value, s.value(r.Partition, n)) {
				return fmt.Errorf("partition %d has %.20q at offset %d, in place of record %d of %d", r.Partition, r.Value, r.Offset, n, s.sent[r.Partition])
			}
			read[r.Partition]++
		}
	}

	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, s.load.Topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return fmt.Errorf("list offsets: %w", err)
	}
	for partition, sent := range s.sent {
		if end, _ := ends.Lookup(s.load.Topic, int32(partition)); end.Offset != sent {
			return fmt.Errorf("partition %d ends at offset %d, but %d records were acknowledged", partition, end.Offset, sent)
		}
	}
	return nil
}

// Close stops writing, and abandons the records that have no answer yet.
func (s *Steady) Close() {
	s.stop()
	s.client.Close()
	<-s.stopped
}
