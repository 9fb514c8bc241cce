package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

const (
	shareVersion = 1
	// shareWaitMs is short, so that a worker which gets nothing does not keep the clock running.
	shareWaitMs  = 20
	accept       = 1
	closingEpoch = -1
)

// Share fills the topic with the clock stopped. Each connection is then a member of one share group,
// and takes about maxRecords at a time, accepting each lot as it asks for the next. The run ends with
// the topic or the time. No record may be passed over, or come twice.
func Share(ctx context.Context, load Load, maxRecords int32) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		filled, ends, err := t.preload(ctx)
		if err != nil {
			return Result{}, err
		}
		workers, err := t.shareWorkers(ctx, maxRecords)
		if err != nil {
			return Result{}, err
		}
		var taken atomic.Int64
		for _, w := range workers { // a first fetch opens the session and loads the group's state
			if err := w.fetch(&taken); err != nil {
				return Result{}, err
			}
		}
		untimed, all := taken.Load(), total(ends)
		result, err := t.measure(func(m *meter) error {
			return inParallel(workers, func(w *shareWorker) error {
				for !m.timeUp() && taken.Load() < all {
					if err := w.fetch(&taken); err != nil {
						return err
					}
				}
				return w.close()
			})
		})
		result = t.resultOf(result, taken.Load()-untimed)
		if result.WrittenBytes = filled.WrittenBytes; err != nil {
			return Result{}, err
		}
		return result, checkShared(workers)
	})
}

// A lot is a range of records that a worker was given.
type lot struct {
	partition   int32
	first, last int64
}

type shareWorker struct {
	lane
	payload  *payload
	lots     []lot // all that it has had
	request  kmsg.ShareFetchRequest
	encoded  request
	response kmsg.ShareFetchResponse
}

// tagged is an answer whose header ends in an empty list of tagged fields.
type tagged struct{ body kmsg.UnsafeReadFrom }

func (t tagged) UnsafeReadFrom(b []byte) error { return t.body.UnsafeReadFrom(b[min(1, len(b)):]) }

// fetch accepts the records of the last answer, and takes more.
func (w *shareWorker) fetch(taken *atomic.Int64) error {
	if err := w.exchange(); err != nil {
		return err
	}
	w.request.ShareSessionEpoch++
	for _, topic := range w.response.Topics {
		for i := range topic.Partitions {
			if err := w.take(&topic.Partitions[i], taken); err != nil {
				return fmt.Errorf("share partition %d: %w", topic.Partitions[i].Partition, err)
			}
		}
	}
	return nil
}

func (w *shareWorker) close() error {
	w.request.ShareSessionEpoch = closingEpoch
	return w.exchange()
}

func (w *shareWorker) exchange() error {
	w.encoded = formatter.AppendRequest(w.encoded[:0], &w.request, 0)
	w.queue(w.encoded)
	if err := w.flush(); err != nil {
		return err
	}
	for i := range w.partitions {
		p := &w.request.Topics[0].Partitions[i]
		p.AcknowledgementBatches = p.AcknowledgementBatches[:0]
	}
	if err := w.receive(tagged{&w.response}); err != nil {
		return err
	}
	code := w.response.ErrorCode
	for _, topic := range w.response.Topics {
		for _, p := range topic.Partitions {
			code = cmp.Or(code, p.AcknowledgeErrorCode, p.ErrorCode)
		}
	}
	return kerr.ErrorForCode(code)
}

var acceptAll = []int8{accept}

func (w *shareWorker) take(p *kmsg.ShareFetchResponseTopicPartition, taken *atomic.Int64) error {
	i := slices.Index(w.partitions, p.Partition)
	if i < 0 {
		return errors.New("it was not asked for")
	}
	var sent span
	for data := p.Records; len(data) > 0; {
		batch, rest, err := record.Split(data)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			break // a broker may cut the last batch short
		} else if err != nil {
			return err
		}
		if len(data) == len(p.Records) {
			sent.next = batch.BaseOffset()
		}
		if err := w.payload.check(batch, max(batch.BaseOffset(), sent.end)); err != nil {
			return err
		}
		sent.end, data = batch.LastOffset()+1, rest
	}
	acks := &w.request.Topics[0].Partitions[i].AcknowledgementBatches
	for _, got := range p.AcquiredRecords {
		if got.DeliveryCount != 1 || got.FirstOffset < sent.next || got.LastOffset >= sent.end {
			return fmt.Errorf("offsets %d to %d came as delivery %d, with the records from %d up to %d",
				got.FirstOffset, got.LastOffset, got.DeliveryCount, sent.next, sent.end)
		}
		w.lots = append(w.lots, lot{p.Partition, got.FirstOffset, got.LastOffset})
		*acks = append(*acks, kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{
			FirstOffset: got.FirstOffset, LastOffset: got.LastOffset, AcknowledgeTypes: acceptAll,
		})
		taken.Add(got.LastOffset - got.FirstOffset + 1)
	}
	return nil
}

// checkShared has each worker fetch once more in a new session, which would bring back whatever the end
// of the last one released.
func checkShared(workers []*shareWorker) error {
	var lots []lot
	for _, w := range workers {
		w.request.ShareSessionEpoch = 0
		if err := errors.Join(w.fetch(new(atomic.Int64)), w.close()); err != nil {
			return err
		}
		lots = append(lots, w.lots...)
	}
	return checkLots(lots)
}

// checkLots demands that together they hold each record of a partition's beginning once.
func checkLots(lots []lot) error {
	slices.SortFunc(lots, func(a, b lot) int { return cmp.Compare(a.first, b.first) })
	ends := map[int32]int64{}
	for _, l := range lots {
		if l.first != ends[l.partition] {
			return fmt.Errorf("partition %d gave out the offsets up to %d, and then those from %d", l.partition, ends[l.partition], l.first)
		}
		ends[l.partition] = l.last + 1
	}
	return nil
}
