package txn

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// completeDelay is how long the record of a transaction's completion waits for the id's
	// next record, with which it then shares a sync.
	completeDelay = 100 * time.Millisecond
	// entryBytes and partitionBytes are roughly the memory that an id, and a partition of its
	// transaction, take beside their names.
	entryBytes, partitionBytes = 256, 24
	// maxExpiryBytes bounds the tombstones of one step, which are one batch.
	maxExpiryBytes = 512 << 10
)

// A shard is the transactional ids of one partition of the state topic.
type shard struct {
	coordinator *Coordinator
	entries     map[string]*entry
	bytes       int64
	dropped     chan struct{}
}

// An entry is a transaction, and the work that is under way for it.
type entry struct {
	Transaction
	// timer times an open transaction out, and completes a decided one.
	timer *machine.Timer
	// marked is set while it is decided, and closed once all its markers have committed.
	marked chan struct{}
}

func weight(id string, t *Transaction) int64 {
	bytes := entryBytes + len(id)
	for _, p := range t.Partitions {
		bytes += partitionBytes + len(p.Topic)
	}
	return int64(bytes)
}

// hasRoom says whether an id's transaction may become t. The ids that exist get twice the limit,
// so that a flood of new ones does not stop their transactions.
func (sh *shard) hasRoom(id string, t *Transaction) bool {
	e, limit := sh.entries[id], sh.coordinator.settings.MaxStateBytes
	if e == nil {
		return sh.bytes+weight(id, t) <= limit
	}
	growth := weight(id, t) - weight(id, &e.Transaction)
	return growth <= 0 || (sh.bytes+growth)/2 <= limit
}

// Apply implements machine.State.
func (sh *shard) Apply(r machine.Record, _ machine.Origin) error {
	if len(r.Key) >= 2 && binary.BigEndian.Uint16(r.Key) != keyVersion {
		return nil
	}
	var key kmsg.TxnMetadataKey
	if err := key.ReadFrom(r.Key); err != nil {
		return err
	}
	id := key.TransactionalID
	e := sh.entries[id]
	if e != nil {
		sh.bytes -= weight(id, &e.Transaction)
	}
	if r.Value == nil {
		delete(sh.entries, id)
		return nil
	}
	if e == nil {
		e = new(entry)
		sh.entries[id] = e
	}
	var err error
	e.Transaction, err = decode(r.Value)
	sh.bytes += weight(id, &e.Transaction)
	return err
}

// ApplyMarker implements machine.State. No transaction writes to the state topic.
func (*shard) ApplyMarker(record.Marker, machine.Origin) {}

// Loaded implements machine.State.
func (sh *shard) Loaded(s *machine.Step) {
	for id := range sh.entries {
		sh.pursue(s, id)
	}
	sh.expire(s)
}

// Dropped implements machine.State.
func (sh *shard) Dropped() { close(sh.dropped) }

// current returns an id's transaction, which it first completes if the markers are written.
func (sh *shard) current(s *machine.Step, id string) Transaction {
	e := sh.entries[id]
	if e == nil {
		return unknownID
	}
	select {
	case <-e.marked:
		d := draft{Transaction: e.Transaction, nowMs: s.Now.UnixMilli()}
		d.complete()
		sh.write(s, id, &d.Transaction)
	default:
	}
	return e.Transaction
}

func (sh *shard) write(s *machine.Step, id string, t *Transaction) {
	s.Write(machine.Record{Key: encodeKey(id), Value: t.encode()})
	sh.pursue(s, id)
}

// pursue starts the work that a transaction's state calls for.
func (sh *shard) pursue(s *machine.Step, id string) {
	c, e := sh.coordinator, sh.entries[id]
	e.timer.Stop()
	e.timer, e.marked = nil, nil
	switch {
	case e.open():
		startMs := e.StartMs
		age := max(s.Now.Sub(time.UnixMilli(startMs)), 0) // another broker's clock may have been ahead
		e.timer = s.After(time.Duration(e.TimeoutMs)*time.Millisecond-age, func(s *machine.Step) {
			s.Go(func(ctx context.Context) { c.timeOut(ctx, id, startMs) })
		})
	case e.decided():
		t, coordinatorEpoch, marked := e.Transaction, s.Epoch(), make(chan struct{})
		e.marked = marked
		s.Go(func(ctx context.Context) {
			if c.courier.deliver(ctx, &t, coordinatorEpoch) {
				close(marked)
			}
		})
		sh.completeLater(s, id)
	}
}

// completeLater completes a decided transaction whose producer does not come back.
func (sh *shard) completeLater(s *machine.Step, id string) {
	sh.entries[id].timer = s.After(completeDelay, func(s *machine.Step) {
		if t := sh.current(s, id); t.decided() {
			sh.completeLater(s, id)
		}
	})
}

// expire forgets the ids that have long been idle, now and from now on.
func (sh *shard) expire(s *machine.Step) {
	settings := sh.coordinator.settings
	delay, beforeMs, bytes := settings.ExpiryInterval, s.Now.Add(-settings.IDExpiration).UnixMilli(), int64(0)
	for id, e := range sh.entries {
		if e.open() || e.decided() || e.updatedMs > beforeMs {
			continue
		}
		s.Write(machine.Record{Key: encodeKey(id)})
		if bytes += weight(id, &e.Transaction); bytes > maxExpiryBytes {
			delay = 0
			break
		}
	}
	s.After(delay, sh.expire)
}
