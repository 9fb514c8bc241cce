package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-mq/weir/wire/record"
)

// A step does one thing to a partition and to its model.
type step func(*world, *model) error

// latestStamp bounds the timestamps of the records, which come in no order.
const latestStamp = 1000

// batch makes a batch whose values are like no other's.
func (w *world) batch(valueBytes int, producer *record.Producer) record.Batch {
	records := make([]record.Record, 1+w.choose(3))
	for i := range records {
		w.serial++
		value := fmt.Append(bytes.Repeat([]byte{byte(w.serial)}, valueBytes/len(records)), w.serial)
		records[i] = record.Record{Timestamp: int64(w.choose(latestStamp)), Value: value}
	}
	return record.Build(record.BuildOptions{Producer: producer}, records...)
}

// place gives a batch its offsets in the model.
func (m *model) place(b record.Batch, gap int64) {
	b.SetBaseOffset(m.end + gap)
	b.SetLeaderEpoch(m.epoch)
	m.batches, m.end = append(m.batches, b), b.LastOffset()+1
}

// write appends batches, which have to end up at the offsets that they carry.
func (w *world) write(m *model, batches []record.Batch, copies bool) error {
	entries := make([]Entry, len(batches))
	for i, b := range batches {
		if entries[i].Batch = slices.Clone(b); !copies {
			entries[i].Batch.SetBaseOffset(0)
		}
	}
	rest := entries
	err := w.try(func() error {
		settled, err := appendAll(m.log, rest, func(entries []Entry) (int, error) {
			if copies {
				return m.log.AppendCopies(entries, 0)
			}
			return m.log.Append(entries, m.epoch, 0)
		})
		rest = rest[settled:]
		return err
	})
	for i, e := range entries[:len(entries)-len(rest)] {
		b := batches[i]
		require(e.Err == nil && e.Base == b.BaseOffset() && e.End == b.LastOffset()+1 && e.Timestamp == b.MaxTimestamp(),
			"%v put the batch for %d at %d (%v)", m.name, b.BaseOffset(), e.Base, e.Err)
		m.written = max(m.written, e.End)
	}
	return err
}

// appending returns a step that appends a few batches, some of them the producer's.
func appending(valueBytes int) step {
	return func(w *world, m *model) error {
		var batches []record.Batch
		m.epoch += int32(w.choose(8) / 7)
		for range 1 + w.choose(3) {
			var producer *record.Producer
			if w.choose(3) > 0 {
				producer = &record.Producer{ID: 7, Sequence: m.sequence}
			}
			b := w.batch(valueBytes, producer)
			m.place(b, 0)
			if batches = append(batches, b); producer != nil {
				m.sent, m.sequence = append(m.sent, b), m.sequence+b.Count()
				m.retryFrom = max(m.retryFrom, len(m.sent)-producerWindow)
			}
		}
		return w.write(m, batches, false)
	}
}

func (w *world) appendCopies(m *model) error {
	var batches []record.Batch
	for range 1 + w.choose(3) {
		b := w.batch(pick(w.choose, small, large), nil)
		m.place(b, w.between(0, 4))
		batches = append(batches, b)
	}
	return w.write(m, batches, true)
}

// resend is the producer's retry of all that it may have had no answer to. What the log
// has must keep its offsets, and what it has lost is appended again.
func (w *world) resend(m *model) error {
	kept := reaching(m.sent, m.end)
	for i := kept; i < len(m.sent); i++ {
		m.sent[i] = slices.Clone(m.sent[i])
		m.place(m.sent[i], 0)
	}
	if batches := m.sent[min(kept, m.retryFrom):]; len(batches) > 0 {
		return w.write(m, batches, false)
	}
	return nil
}

func (w *world) read(m *model) error {
	q := Query{
		Offset: w.between(m.start-1, m.end+1), Limit: w.between(m.start, m.end+8),
		MaxBytes: pick[int64](w.choose, 0, 200, 700, 3000, 1<<20), AtLeastOne: w.choose(2) == 0, MayBlock: w.choose(2) == 0,
	}
	if w.choose(3) == 0 {
		q.Enough = q.Offset + w.between(1, 12)
	}
	return w.try(func() error {
		slice, err := m.log.Read(q)
		if errors.Is(err, ErrWouldBlock) && !q.MayBlock {
			q.MayBlock = true
			slice, err = m.log.Read(q)
		}
		outside := q.Offset < m.start || q.Offset > m.end
		if outside && errors.Is(err, ErrOutOfRange) {
			return nil
		} else if err != nil {
			return err
		}
		got, err := batchesIn(slice)
		if err != nil {
			return err
		}

		first := reaching(m.batches, q.Offset)
		there := m.batches[first:max(first, reaching(m.batches, q.Limit))]
		require(!outside && len(got) <= len(there) && sameBatches(got, there[:len(got)]), "%v: wrong batches for %+v", m.name, q)
		require(slice.Length <= q.MaxBytes || q.AtLeastOne && len(got) == 1, "%v: %d bytes for %+v", m.name, slice.Length, q)
		require(len(got) == 0 || got[len(got)-1].LastOffset() < slice.End && slice.End <= q.Limit, "%v: end %d for %+v", m.name, slice.End, q)
		if last := len(got) - 1; q.Enough > 0 && last >= 0 {
			require((last == 0 || got[last].BaseOffset() < q.Enough) && slice.End <= max(q.Enough, got[last].LastOffset()+1), "%v: too much for %+v", m.name, q)
		}
		if len(got) < len(there) {
			next := there[len(got)]
			enough := q.Enough > 0 && len(got) > 0 && next.BaseOffset() >= q.Enough
			full := enough || slice.Length+int64(len(next)) > q.MaxBytes && (len(got) > 0 || !q.AtLeastOne)
			require(slice.More && (full || len(got) > 0 && startsSegment(m.log, got[len(got)-1], next)), "%v: too little for %+v", m.name, q)
		}
		return nil
	})
}

func startsSegment(l *Log, previous, b record.Batch) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segmentAt(previous.BaseOffset()) != l.segmentAt(b.BaseOffset())
}

func (w *world) findTime(m *model) error {
	timestamp, limit, want := w.between(0, latestStamp), w.between(m.start, m.end+8), NoMatch
	for _, b := range m.batches {
		for r, err := range b.Records() {
			requireNoError("records", err)
			if want == NoMatch && m.start <= r.Offset && r.Offset < limit && r.Timestamp >= timestamp {
				want = Match{r.Offset, r.Timestamp, b.LeaderEpoch()}
			}
		}
	}
	return w.try(func() error {
		got, err := m.log.FindTime(timestamp, limit)
		require(err != nil || got == want, "%v found %+v for time %d, not %+v", m.name, got, timestamp, want)
		return err
	})
}

func (w *world) sync(m *model) error {
	err := w.try(m.log.Sync)
	if err == nil {
		m.safe = m.end
	}
	return err
}

func (w *world) checkpoint(*model) error { return w.secureAll(w.try(w.store.Checkpoint)) }

func (w *world) secureAll(err error) error {
	for _, m := range w.models {
		if err == nil {
			m.safe = m.end
		}
	}
	return err
}

// restartCleanly may leave the world without a store, if it fails.
func (w *world) restartCleanly(*model) error {
	if err := w.secureAll(w.store.Close()); err != nil {
		return err
	}
	w.store = nil
	if err := w.open(); err != nil {
		return err
	}
	return w.resume()
}

// retain lets the store choose the segments, and checks that retention allows its choice.
func (w *world) retain(*model) error {
	for _, m := range w.models {
		m.startLimit = w.between(max(m.start, m.log.Committed()), m.end)
		m.log.SetCommitted(m.startLimit)
	}
	nowMs := w.between(0, 2*latestStamp)
	if err := w.try(func() error { return w.store.Retain(nowMs) }); err != nil {
		return err
	}
	for _, m := range w.models {
		offsets, _ := m.log.Offsets()
		require(m.start <= offsets.Start && offsets.Start <= m.startLimit, "%v starts at %d after retention", m.name, offsets.Start)
		if gone := m.batches[reaching(m.batches, m.start):reaching(m.batches, offsets.Start)]; len(gone) > 0 {
			tooOld := m.topic.RetentionMs >= 0 && nowMs-gone[len(gone)-1].MaxTimestamp() > m.topic.RetentionMs
			tooMuch := m.topic.RetentionBytes >= 0 && m.log.Size() >= m.topic.RetentionBytes
			require(tooOld || tooMuch, "%v lost records before %d to retention", m.name, offsets.Start)
		}
		m.start, m.startLimit = offsets.Start, 0
	}
	return nil
}

func (w *world) deleteBefore(m *model) error {
	offset := pick(w.choose, w.between(m.start, m.end), w.between(m.start, (m.start+m.end)/2), m.end)
	m.startLimit = offset
	return w.perform(m, func() error {
		offset = min(offset, m.end)
		err := m.log.DeleteBefore(offset)
		if err == nil {
			m.start = max(m.start, offset)
		}
		return err
	})
}

// cutAt returns what a truncation at offset leaves.
func (m *model) cutAt(offset int64) (batches []record.Batch, end int64) {
	i := reaching(m.batches, offset)
	if i < len(m.batches) {
		offset = min(offset, m.batches[i].BaseOffset())
	}
	return m.batches[:i], offset
}

func (w *world) truncate(m *model) error {
	offset := w.between(max(m.start, m.end-12), m.end)
	_, end := m.cutAt(offset)
	// If the start lies inside the batch that goes, it moves back.
	m.safe, m.written, m.vague = min(m.safe, end), min(m.written, end), end < m.start
	return w.perform(m, func() error {
		offset = min(offset, m.end)
		if err := m.log.Truncate(offset); err != nil {
			return err
		}
		m.batches, m.end = m.cutAt(offset)
		if kept := reaching(m.sent, m.end); kept < len(m.sent) {
			m.sent, m.sequence, m.retryFrom = m.sent[:kept], m.sent[kept].BaseSequence(), min(m.retryFrom, kept)
		}
		m.start, m.safe, m.written = min(m.start, m.end), m.end, m.end
		return nil
	})
}

// startOver empties a log, by Restart or by a truncation to before its start.
func (w *world) startOver(m *model) error {
	offset := w.between(0, m.end+5)
	m.vague = true
	return w.perform(m, func() error {
		empty := m.log.Restart
		if offsets, _ := m.log.Offsets(); offset < offsets.Start {
			empty = m.log.Truncate
		}
		err := empty(offset)
		if err == nil {
			*m = model{name: m.name, topic: m.topic, log: m.log, start: offset, end: offset, safe: offset}
		}
		return err
	})
}

// remake removes a log, and puts one of the same name in its place: the same topic's, as
// after a reassignment, or a new topic's.
func (w *world) remake(m *model) error {
	name := m.name
	name.TopicID[0] += byte(w.choose(2))
	m.vague = true
	return w.perform(m, func() error {
		if err := w.store.Remove(m.log); err != nil {
			return err
		}
		if name != m.name {
			w.removed = append(w.removed, m.name)
		}
		*m = model{name: name, topic: m.topic, log: w.store.Log(name)}
		m.log.Configure(&m.topic, nil)
		return nil
	})
}

var (
	appendSmall = appending(small)
	appendLarge = appending(large)

	// everyStep has the common steps several times.
	everyStep = []step{
		appendSmall, appendSmall, appendSmall, appendSmall, appendSmall, appendSmall, appendLarge, appendLarge, appendLarge,
		(*world).appendCopies, (*world).appendCopies, (*world).resend,
		(*world).transact, (*world).transact, (*world).transact, (*world).transact, (*world).transact, (*world).commit,
		(*world).read, (*world).read, (*world).read, (*world).findTime, (*world).findTime, (*world).compare,
		(*world).settle, (*world).settle, (*world).settle, (*world).wait, (*world).sync, (*world).checkpoint,
		(*world).retain, (*world).deleteBefore, (*world).truncate, (*world).truncate, (*world).startOver, (*world).remake,
		(*world).restartCleanly,
	}
)
