package engine

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/wire/record"
)

// numbered is batch number n of a partition's only producer. It belongs at offset n.
func numbered(n int64) record.Batch {
	value := bytes.Repeat([]byte{byte(n)}, []int{small, small, large, small, large}[n%5])
	b := record.Build(record.BuildOptions{Producer: &record.Producer{Sequence: int32(n)}}, record.Record{Timestamp: n, Value: value})
	b.SetBaseOffset(n)
	b.SetLeaderEpoch(0)
	return b
}

func checkNumbered(l *Log, from int64) error {
	batches, err := readFrom(l, from)
	for i, b := range batches {
		if n := from + int64(i); !bytes.Equal(b, numbered(n)) {
			return fmt.Errorf("%v has the wrong batch at offset %d", l.name, n)
		}
	}
	return err
}

// A load is a producer and a reader for each partition, with checkpoints and retention
// beside them, all running until the power fails.
type load struct {
	*rig
	cut     chan struct{}
	workers sync.WaitGroup
}

// repeat calls work each time that next delivers. Only the power cut excuses an error.
func (d *load) repeat(next <-chan struct{}, work func() error) {
	d.workers.Go(func() {
		var err error
		for err == nil {
			select {
			case <-d.cut:
				return
			case <-next:
				err = work()
			}
		}
		if !errors.Is(err, memdisk.ErrDown) {
			d.Error(err)
		}
	})
}

// drive starts a partition's workers. The producer sends again all that was not acknowledged.
func (d *load) drive(l *Log, acknowledged *int64) {
	producer, reader, checkpoints, retention := make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	wake := func() {
		for _, c := range []chan struct{}{producer, reader, checkpoints, retention} {
			select {
			case c <- struct{}{}:
			default:
			}
		}
	}
	l.Configure(&d.topic, wake)
	wake()

	next := *acknowledged
	d.repeat(producer, func() error {
		for {
			offsets, err := l.Offsets()
			*acknowledged = min(next, offsets.Durable)
			l.SetCommitted(max(*acknowledged, l.Committed()))
			if err != nil || next-*acknowledged == producerWindow {
				return err
			}
			e, err := produce(l, numbered(next))
			if err == nil && (e.Err != nil || e.Base != next) {
				err = fmt.Errorf("%v put batch %d at %d: %w", l.name, next, e.Base, e.Err)
			}
			if err != nil {
				return err
			}
			next++
		}
	})
	d.repeat(reader, func() error {
		offsets, _ := l.Offsets()
		from := offsets.Start + rand.Int64N(offsets.End-offsets.Start+1)
		match, err := l.FindTime(from, offsets.End)
		if match != NoMatch && (match.Offset < from || match.Timestamp != match.Offset) {
			return fmt.Errorf("%v found %+v for time %d", l.name, match, from)
		}
		if err == nil {
			err = checkNumbered(l, from)
		}
		if errors.Is(err, ErrOutOfRange) { // retention was faster
			return nil
		}
		return err
	})
	if l.name.Partition == 0 {
		d.repeat(checkpoints, d.store.Checkpoint)
		d.repeat(retention, func() error { return d.store.Retain(0) })
	}
}

func TestPowerCutsUnderLoad(t *testing.T) {
	withRig(t, func(r *rig) {
		r.storage.JournalBytes, r.storage.MaxOpenFiles, r.storage.MaxMaps = 64<<10, 6, 2
		r.topic.SegmentBytes, r.topic.RetentionBytes = 10_000, 30_000
		r.restart()
		var acknowledged [3]int64
		for round := range testsize.Pick(40, 2000) {
			d := &load{rig: r, cut: make(chan struct{})}
			left := 1 + rand.IntN(600)
			r.disk.SetHook(func(op memdisk.Op) error {
				if slices.Contains(changes, op.Kind) {
					if left--; left == 0 {
						close(d.cut)
						return memdisk.ErrDown
					}
				}
				return nil
			})
			for i := range acknowledged {
				d.drive(r.partition(int32(i)), &acknowledged[i])
			}
			d.workers.Wait()

			r.disk = r.disk.Crash(pick(rand.IntN, memdisk.Some, memdisk.Some, memdisk.All, memdisk.Nothing), uint64(round))
			r.reboot(memdisk.All)
			for i, end := range acknowledged {
				r.log = r.partition(int32(i))
				if offsets := r.offsets(); offsets.End < end {
					r.Fatalf("round %d: partition %d has %+v, and %d was acknowledged", round, i, offsets, end)
				}
				r.must(checkNumbered(r.log, r.offsets().Start))
			}
		}
		r.Logf("acknowledged: %v", acknowledged)
		if slices.Max(acknowledged[:]) < 100 {
			r.Error("the load made no progress")
		}
	})
}

// Readers that keep starting over must add up to the right map wherever they stop, and see no
// aborted record, while a writer and the store's own cleaner run.
func TestCompactionBesideReadersAndWriters(t *testing.T) {
	storage, topic := testStorage(), compactedTopic()
	storage.MaxOpenFiles, storage.MaxMaps = 4, 2
	storage.Cleaner = config.CleanerSettings{Enable: true, DedupeBytes: 1 << 20}
	topic.SegmentBytes, topic.Fsync = 4000, config.FsyncNever
	s, l := openOnDisk(t, t.TempDir(), storage, topic)

	const keys = 20
	var done atomic.Bool
	var workers sync.WaitGroup
	loop := func(work func() error) {
		workers.Go(func() {
			for !done.Load() {
				if err := violationIn(func() { requireNoError("work", work()) }); err != nil {
					t.Error(err)
					done.Store(true)
				}
			}
		})
	}
	read := func() error {
		stable := l.LastStable()
		got, err := consume(l, 0)
		for i, r := range got {
			require(r.Value == fmt.Sprint(r.Offset) && (i == 0 || got[i-1].Offset < r.Offset), "read %+v", r)
		}
		// Each key's last record as of the start is there, unless one has come since that replaces it.
		table, since := tableOf(got), (l.Committed()-stable)/3
		require(err != nil || int64(len(table)) >= min(keys, stable/3)-since, "%d keys below %d", len(table), stable)
		return err
	}
	loop(read)
	loop(read)
	loop(s.Checkpoint)

	// Each round is a record, and an aborted one of the same key.
	for round := int64(0); !done.Load() && round < int64(testsize.Pick(1500, 10000)); round++ {
		key := fmt.Append(nil, round%keys)
		entries := []Entry{
			{Batch: record.Build(record.BuildOptions{}, record.Record{Key: key, Value: fmt.Append(nil, 3*round)})},
			{Batch: transactional(1, 0, int32(round), record.Record{Key: key, Value: []byte("aborted")})},
			{Batch: record.Marker{ProducerID: 1}.Batch(0)},
		}
		entries[1].Guard, _, _ = l.Guard(1, 0)
		if err := appendNew(l, entries, 0, 0); err != nil || entries[1].Err != nil {
			t.Error(err, entries[1].Err)
			break
		}
		l.SetCommitted(entries[2].End)
	}
	done.Store(true)
	workers.Wait()
	_, err := s.Compact()
	wantError(t, err, nil)
	got, err := consume(l, 0)
	wantError(t, err, nil)
	if equal(t, "keys", len(tableOf(got)), keys); len(got) > 2*keys {
		t.Fatalf("%d records are left", len(got))
	}
}
