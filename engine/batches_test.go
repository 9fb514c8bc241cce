package engine

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/weir-mq/weir/wire/record"
)

// Value sizes on either side of testStorage's limit for the journal.
const (
	small = 100
	large = 2000
)

// The sizes of a batch of one such value.
var smallBytes, largeBytes = len(batchOf(small, 0)), len(batchOf(large, 0))

func batchOf(valueBytes int, timestamp int64) record.Batch {
	return record.Build(record.BuildOptions{}, record.Record{Timestamp: timestamp, Value: bytes.Repeat([]byte{'v'}, valueBytes)})
}

func producedBy(id int64, epoch int16, sequence int32, records int) record.Batch {
	producer := &record.Producer{ID: id, Epoch: epoch, Sequence: sequence}
	return record.Build(record.BuildOptions{Producer: producer}, make([]record.Record, records)...)
}

func transactional(id int64, epoch int16, sequence int32, records ...record.Record) record.Batch {
	return record.Build(record.BuildOptions{Producer: &record.Producer{ID: id, Epoch: epoch, Sequence: sequence}, Transactional: true}, records...)
}

// appendAll drives an append to its end, and returns how many entries were settled.
func appendAll(l *Log, entries []Entry, write func([]Entry) (int, error)) (settled int, err error) {
	for {
		n, err := write(entries[settled:])
		if settled += n; !errors.Is(err, ErrWouldBlock) {
			return settled, err
		}
		if err := l.Prepare(); err != nil {
			return settled, err
		}
	}
}

// appendNew appends as a leader does, and appendCopies as a follower. Each entry's outcome is set in place.
func appendNew(l *Log, entries []Entry, epoch int32, nowMs int64) error {
	_, err := appendAll(l, entries, func(e []Entry) (int, error) { return l.Append(e, epoch, nowMs) })
	return err
}

func appendCopies(l *Log, entries []Entry, nowMs int64) error {
	_, err := appendAll(l, entries, func(e []Entry) (int, error) { return l.AppendCopies(e, nowMs) })
	return err
}

func produce(l *Log, batch record.Batch) (Entry, error) {
	entries := []Entry{{Batch: slices.Clone(batch)}}
	err := appendNew(l, entries, 0, time.Now().UnixMilli())
	return entries[0], err
}

// batchesIn reads a slice, checks its batches, and releases it.
func batchesIn(slice Slice) (batches []record.Batch, err error) {
	defer slice.Release()
	data := make([]byte, slice.Length)
	if len(data) > 0 {
		_, err = slice.File.ReadAt(data, slice.Offset)
	}
	for err == nil && len(data) > 0 {
		var b record.Batch
		if b, data, err = record.Split(data); err == nil {
			batches, err = append(batches, b), b.CheckCRC()
		}
	}
	return batches, err
}

// readFrom returns all batches from the one that holds offset.
func readFrom(l *Log, offset int64) (all []record.Batch, err error) {
	for {
		slice, err := l.Read(Query{Offset: offset, Limit: math.MaxInt64, MaxBytes: math.MaxInt32, MayBlock: true})
		if err != nil || slice.Length == 0 {
			return all, err
		}
		batches, err := batchesIn(slice)
		if all = append(all, batches...); err != nil {
			return all, err
		}
		offset = all[len(all)-1].LastOffset() + 1
	}
}

func sameBatches(a, b []record.Batch) bool {
	return slices.EqualFunc(a, b, func(a, b record.Batch) bool { return bytes.Equal(a, b) })
}

// A seen is a record as a consumer has it. A tombstone's value is "".
type seen struct {
	Offset, Timestamp int64
	Key, Value        string
	Epoch             int32
}

func recordsOf(b record.Batch) (all []seen) {
	for r, err := range b.Records() {
		requireNoError("records", err)
		all = append(all, seen{r.Offset, r.Timestamp, string(r.Key), string(r.Value), b.LeaderEpoch()})
	}
	return all
}
