package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

const (
	// maxLineBytes bounds one line, and also all lines in flight. It keeps
	// requests under a broker's default socket.request.max.bytes.
	maxLineBytes = 64 << 20
	// batchOverhead is the most that a batch of one record adds to its value.
	batchOverhead = 80
	// minBatchBytes is the lowest batch limit that kgo accepts.
	minBatchBytes = 512
	// defaultBatchBytes is a broker's default for max.message.bytes.
	defaultBatchBytes = 1<<20 + 12
	// spareSlack keeps short lines from holding on to the buffers of long ones.
	spareSlack = 256
)

// errAllAcknowledged is the one cause for produce to finish that is no failure.
var errAllAcknowledged = errors.New("every line was acknowledged")

func produceCommand() *cobra.Command {
	var flags clientFlags
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Send each line of standard input as one record",
		Args:  withUsage(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return produce(cmd.Context(), &flags, args[0], cmd.InOrStdin())
		},
	}
	flags.register(cmd)
	return cmd
}

func produce(ctx context.Context, flags *clientFlags, topic string, in io.Reader) error {
	limit := defaultBatchBytes
	err := flags.admin(ctx, func(ctx context.Context, client *kgo.Client, admin *kadm.Client) error {
		// The right to write does not include that to see settings.
		allowed, err := ensureTopic(ctx, client, topic)
		if err == nil && allowed.Has(acl.DescribeConfigs) {
			limit, err = batchLimit(ctx, admin, topic)
		}
		return err
	})
	if err != nil {
		return err
	}
	common := []kgo.Opt{
		kgo.DefaultProduceTopic(topic), kgo.MaxBufferedRecords(30_000), kgo.MaxBufferedBytes(maxLineBytes),
		kgo.RecordDeliveryTimeout(flags.timeout), kgo.AllowIdempotentProduceCancellation(),
	}
	p := producer{limit: limit}
	p.batched, err = flags.connect(ctx, append(common, kgo.ProducerLinger(2*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(int32(max(limit, minBatchBytes))))...)
	if err != nil {
		return err
	}
	defer p.batched.Close()
	p.alone, err = flags.connect(ctx, append(common,
		kgo.ProducerBatchCompression(kgo.GzipCompression()), kgo.ProducerBatchMaxBytes(maxLineBytes+batchOverhead))...)
	if err != nil {
		return err
	}
	defer p.alone.Close()
	return p.run(ctx, in)
}

// A producer sends lines in order. A topic's limit applies after compression,
// but kgo's before it, so lines that fit only once compressed need a client of their own.
type producer struct {
	limit          int // the topic's, on a batch
	batched, alone *kgo.Client
	acknowledged   atomic.Int64
	spare          sync.Pool // of *line
	finish         context.CancelCauseFunc
}

func (p *producer) run(ctx context.Context, in io.Reader) error {
	ctx, p.finish = context.WithCancelCause(ctx)
	// The input is read aside, so that a failure is reported without waiting for more of it.
	go func() {
		input := &timedReader{Reader: in}
		err := eachLine(input, func(number int64, text []byte) bool {
			l := p.spareLine()
			l.number, l.Record = number, kgo.Record{Value: append(l.Value[:0], text...), Timestamp: input.readAt}
			p.send(ctx, l)
			return ctx.Err() == nil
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
	kgo.Record
	number int64
	settle func(*kgo.Record, error)
}

func (p *producer) spareLine() *line {
	if l, ok := p.spare.Get().(*line); ok {
		return l
	}
	l := &line{Record: kgo.Record{Value: []byte{}}} // an empty line is no tombstone
	l.settle = func(_ *kgo.Record, err error) { p.settle(l, err) }
	return l
}

func (p *producer) settle(l *line, err error) {
	switch {
	case err == nil:
		p.acknowledged.Add(1)
		if cap(l.Value) <= 2*len(l.Value)+spareSlack {
			p.spare.Put(l)
		}
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		p.finish(fmt.Errorf("line %d has %d bytes, too many for the topic's batches of %d: split it, or raise the topic's max.message.bytes",
			l.number, len(l.Value), p.limit))
	default:
		p.finish(fmt.Errorf("line %d was not acknowledged: %w", l.number, err))
	}
}

func (p *producer) send(ctx context.Context, l *line) {
	if p.limit >= minBatchBytes && len(l.Value)+batchOverhead <= p.limit {
		p.batched.Produce(ctx, &l.Record, l.settle)
	} else if p.batched.Flush(ctx) == nil && ctx.Err() == nil {
		l.Timestamp = time.Now() // its timeout counts from this, and such lines take long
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

// eachLine calls send with each line until it returns false. A line keeps every
// byte but its \n, and is valid only during the call.
func eachLine(in io.Reader, send func(number int64, line []byte) bool) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 256<<10), maxLineBytes+1)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.IndexByte(data, '\n'); i >= 0 {
			return i + 1, data[:i], nil
		}
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	number := int64(1)
	for lines.Scan() && send(number, lines.Bytes()) {
		number++
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is over %d bytes, the most that weir produce sends: split it", number, maxLineBytes)
	case err != nil:
		return fmt.Errorf("reading line %d: %w", number, err)
	}
	return nil
}

// ensureTopic has the broker create the topic if it is missing and the broker allows that.
// It returns what the user may do to the topic.
func ensureTopic(ctx context.Context, client *kgo.Client, topic string) (allowed acl.Operations, _ error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	req.AllowAutoTopicCreation, req.IncludeTopicAuthorizedOperations = true, true
	// Kafka creates in the background, and says "unknown" both meanwhile and when it will not.
	const attempts, pause = 10, 100 * time.Millisecond
	for attempt := 1; ; attempt++ {
		resp, err := req.RequestWith(ctx, client)
		if err != nil {
			return 0, err
		}
		for _, t := range resp.Topics {
			allowed, err = acl.Operations(t.AuthorizedOperations), kerr.ErrorForCode(t.ErrorCode)
		}
		if err == nil {
			return allowed, nil
		}
		if !kerr.IsRetriable(err) || attempt == attempts {
			return 0, topicError(topic, err)
		}
		time.Sleep(pause)
	}
}

// batchLimit returns the size of the largest batch to send to the topic.
func batchLimit(ctx context.Context, admin *kadm.Client, topic string) (int, error) {
	settings, err := topicSettings(ctx, admin, topic)
	if err != nil {
		return 0, err
	}
	limit := maxLineBytes
	for _, s := range settings {
		if s.Key == "max.message.bytes" || s.Key == "segment.bytes" {
			n, err := strconv.Atoi(s.MaybeValue())
			if err != nil {
				return 0, fmt.Errorf("%s of topic %q: %w", s.Key, topic, err)
			}
			limit = min(limit, n)
		}
	}
	return limit, nil
}
