package broker

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/broker/monitor"
	"github.com/weir-mq/weir/coord/txn"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire"
	"github.com/weir-mq/weir/wire/record"
)

// What one turn may do on an event loop: bytes to decompress, and bytes to append.
const (
	loopCodecBytes  = 2 << 20
	loopAppendBytes = 8 << 20
)

// incoming is one partition's batch of one Produce request.
type incoming struct {
	req       *produceRequest
	result    *wire.ProduceResult
	partition *replication.Partition
	data      []byte
	admitted  bool // data has been checked, and is what is to be stored
	next      int  // the place of the next batch for this partition, or 0
	// opening is set once the log has said that the batch would open a transaction. The
	// coordinator is asked before the batch is tried again.
	opening *opening
}

// An appender checks and stores the batches of one turn, partition by partition.
type appender struct {
	broker   *Broker
	mayBlock bool
	now      time.Time
	batches  []incoming

	codecBudget int
	checker     record.Checker
	rules       record.Rules
	last        map[*replication.Partition]int // the place of its last batch
	firsts      []int
	entries     []engine.Entry
	sources     []*incoming // of entries
	deferred    []incoming

	storedRecords, storedBytes int64
}

var appenders = sync.Pool{New: func() any { return &appender{last: map[*replication.Partition]int{}} }}

func newAppender(b *Broker, mayBlock bool, now time.Time) *appender {
	a := appenders.Get().(*appender)
	a.broker, a.mayBlock, a.now = b, mayBlock, now
	a.codecBudget, a.storedRecords, a.storedBytes = loopCodecBytes, 0, 0
	return a
}

// run stores the batches, and returns copies of those that need a turn that may block. The
// appender cannot be used afterwards.
func (a *appender) run(traffic *monitor.Traffic) (deferred []incoming) {
	for i := range a.batches {
		partition := a.batches[i].partition
		if last, seen := a.last[partition]; seen {
			a.batches[last].next = i
		} else {
			a.firsts = append(a.firsts, i)
		}
		a.last[partition], a.batches[i].next = i, 0
	}
	for _, first := range a.firsts {
		for in := &a.batches[first]; in != nil; {
			in = a.appendRun(in)
		}
		delete(a.last, a.batches[first].partition)
	}
	traffic.ProducedRecords.Add(uint64(a.storedRecords))
	traffic.ProducedBytes.Add(uint64(a.storedBytes))

	deferred = a.deferred
	if len(a.batches) <= maxPooledEntries {
		clear(a.batches)
		a.broker, a.batches, a.firsts, a.deferred = nil, a.batches[:0], a.firsts[:0], nil
		appenders.Put(a)
	}
	return deferred
}

func (a *appender) following(in *incoming) *incoming {
	if in.next == 0 {
		return nil
	}
	return &a.batches[in.next]
}

// appendRun stores one partition's batches from in on, as long as they all wait for a commit
// or all do not, and no further than one that may open a transaction. It returns the first of the rest.
func (a *appender) appendRun(in *incoming) *incoming {
	partition, all, postponed := in.partition, in.req.Acks == -1, len(a.deferred)
	settings, blocked := partition.Settings(), false
	var unverified *incoming
	for ; in != nil && unverified == nil && (in.req.Acks == -1) == all; in = a.following(in) {
		err := a.admit(in, settings)
		if blocked = errors.Is(err, record.ErrBudget); blocked {
			break
		} else if err != nil {
			in.req.refuse(in.result, err)
			continue
		}
		entry := engine.Entry{Batch: in.data}
		if in.opening != nil {
			entry.Guard = in.opening.guard
		} else if in.mayOpen() {
			unverified = in // the log still gets it, to answer a retry
		}
		a.entries, a.sources = append(a.entries, entry), append(a.sources, in)
	}

	if len(a.entries) > 0 {
		receipt, err := partition.Append(a.entries, all, a.now, a.mayBlock)
		for i, source := range a.sources {
			switch {
			case i < receipt.Settled && source == unverified && errors.Is(a.entries[i].Err, engine.ErrUnguarded):
				source.opening = &opening{name: txn.Partition{Topic: partition.Name().Topic, Index: partition.Name().Partition}, partition: partition}
				a.postpone(source)
			case i < receipt.Settled:
				a.count(&a.entries[i])
				source.settle(&a.entries[i], receipt, settings)
			case errors.Is(err, engine.ErrWouldBlock):
				a.postpone(source)
			default:
				source.req.refuse(source.result, err)
			}
		}
		clear(a.entries)
		clear(a.sources)
		a.entries, a.sources = a.entries[:0], a.sources[:0]
	}
	for ; in != nil && (blocked || len(a.deferred) > postponed); in = a.following(in) {
		a.postpone(in)
	}
	return in
}

func (a *appender) count(entry *engine.Entry) {
	if entry.Err == nil {
		a.storedRecords += entry.End - entry.Base
		a.storedBytes += int64(len(entry.Batch))
	}
}

func (a *appender) postpone(in *incoming) {
	in.data = slices.Clone(in.data)
	a.deferred = append(a.deferred, *in)
}

// admit checks a batch, and leaves what is to be stored in its data.
func (a *appender) admit(in *incoming, settings *config.Topic) error {
	if in.opening != nil {
		return in.opening.err
	}
	if in.admitted {
		return nil
	}
	a.rules = record.Rules{
		MaxBatchBytes:        int(settings.MaxMessageBytes),
		MaxDecompressedBytes: a.broker.settings.MaxDecompressedBytes,
		LogAppendTime:        settings.LogAppendTime,
		RequireKeys:          settings.Compact,
		AllowZstd:            in.req.version >= 7,
		MaxBeforeMs:          settings.TimestampBeforeMaxMs,
		MaxAfterMs:           settings.TimestampAfterMaxMs,
	}
	a.rules.Codec, a.rules.Recompress = record.ParseCodec(settings.Compression)
	batch, err := a.checker.Admit(in.data, &a.rules, a.now.UnixMilli(), &a.codecBudget)
	if a.mayBlock && errors.Is(err, record.ErrBudget) {
		batch, err = a.admitLarge(in)
	}
	switch {
	case err != nil:
		return err
	case int64(len(batch)) > settings.SegmentBytes:
		return refusal.New(kerr.RecordListTooLarge, "the batch has %d bytes, and segment.bytes is %d", len(batch), settings.SegmentBytes)
	case batch.IsTransactional() && in.req.TransactionalID == nil:
		return refusal.New(kerr.TransactionalIDAuthorizationFailed, "the batch is transactional, but the request has no transactional id")
	}
	in.data, in.admitted = batch, true
	return nil
}

var errAfterBomb = refusal.New(kerr.RequestTimedOut, "the batch was not checked, since another of its request was too large once decompressed")

// admitLarge checks a batch that is too much work for an event loop. A request can hold thousands
// that each decompress past the limit, so only its first gets that far.
func (a *appender) admitLarge(in *incoming) (record.Batch, error) {
	if in.req.bombed {
		return nil, errAfterBomb
	}
	a.broker.checkSlots <- struct{}{}
	defer func() { <-a.broker.checkSlots }()
	batch, err := a.checker.Admit(in.data, &a.rules, a.now.UnixMilli(), nil)
	in.req.bombed = errors.Is(err, kerr.MessageTooLarge)
	return batch, err
}

// settle records what the log made of the batch.
func (in *incoming) settle(entry *engine.Entry, receipt replication.Receipt, settings *config.Topic) {
	in.result.LogStartOffset = receipt.LogStart
	if entry.Err != nil {
		in.req.refuse(in.result, entry.Err)
		return
	}
	in.result.BaseOffset = entry.Base
	if settings.LogAppendTime {
		in.result.LogAppendTime = entry.Timestamp
	}
	if in.req.Acks != 0 {
		commit := replication.Commit{End: entry.End, LeaderEpoch: receipt.LeaderEpoch, All: in.req.Acks == -1}
		in.req.commits = append(in.req.commits, pendingCommit{commit, in.partition, in.result})
	}
}
