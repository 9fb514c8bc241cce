package txn

import (
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// finalEpoch is the highest that a producer is given. The one above it is kept for markers.
const finalEpoch = math.MaxInt16 - 1

// errNeedsID asks for the rule to be run again with a spare producer id.
var errNeedsID = errors.New("a new producer id is needed")

// A draft is a copy of a transaction for one rule to work on. Only complete meets one that is decided.
type draft struct {
	Transaction
	nowMs   int64
	spareID int64 // or noID
	changed bool
	// mayBeStale spares a rule that changes nothing the proof that this broker still coordinates.
	mayBeStale bool
}

// enter is the first change that a rule makes.
func (d *draft) enter(state kmsg.TransactionState) {
	d.State, d.previousID, d.updatedMs, d.changed = state, d.ID, d.nowMs, true
}

// check refuses all but the id's current producer.
func (d *draft) check(p Producer) error {
	switch {
	case d.ID == noID || p.ID != d.ID:
		return kerr.InvalidProducerIDMapping
	case p.Epoch != d.Epoch:
		return kerr.ProducerFenced
	}
	return nil
}

// rotatedFrom says that p ran out of epochs, and the last change gave the id a new producer id.
func (d *draft) rotatedFrom(p Producer) bool { return p.ID == d.previousID && p.Epoch >= finalEpoch }

// initialise starts a new instance. One that says which it was is recovering (KIP-360), and
// must be the current one or be repeating its request.
func (d *draft) initialise(was Producer, timeoutMs int32) error {
	known, recovering := d.ID != noID, d.ID != noID && was != NoProducer
	next, lastEpoch := Producer{d.ID, d.Epoch + 1}, int16(noEpoch)
	switch {
	case recovering && was.ID != d.ID && !d.rotatedFrom(was):
		return kerr.ProducerFenced
	case d.open():
		if err := d.decide(false, RaisesEpoch); err != nil {
			return err
		}
		return kerr.ConcurrentTransactions
	case recovering && was.Epoch != d.Epoch && was.Epoch != d.lastEpoch:
		return kerr.ProducerFenced
	case recovering && was.Epoch != d.Epoch:
		next, lastEpoch = d.Producer, d.lastEpoch
	case recovering:
		lastEpoch = d.Epoch
	}
	if !known || next != d.Producer && d.Epoch >= finalEpoch {
		if d.spareID == noID {
			return errNeedsID
		}
		next = Producer{d.spareID, 0}
	}
	d.enter(kmsg.TransactionStateEmpty)
	d.Producer, d.lastEpoch, d.TimeoutMs, d.StartMs = next, lastEpoch, timeoutMs, -1
	return nil
}

// add makes partitions part of the open transaction, and opens one if need be.
func (d *draft) add(p Producer, partitions []Partition, protocol Protocol) error {
	if err := d.check(p); err != nil {
		return err
	}
	all := slices.Concat(d.Partitions, partitions)
	slices.SortFunc(all, Partition.compare)
	all = slices.Compact(all)
	if !d.open() {
		d.StartMs = d.nowMs
	} else if len(all) == len(d.Partitions) {
		return nil
	}
	d.enter(kmsg.TransactionStateOngoing)
	d.Partitions, d.protocol = all, protocol
	return nil
}

// end commits or aborts the open transaction, or confirms the end of the last one.
func (d *draft) end(p Producer, commit bool, protocol Protocol) error {
	finished := d.State == kmsg.TransactionStateCompleteCommit || d.State == kmsg.TransactionStateCompleteAbort
	repeat := finished && p == d.Producer
	if protocol == RaisesEpoch {
		repeat = finished && (p.ID == d.ID && int(p.Epoch)+1 == int(d.Epoch) || d.rotatedFrom(p) && p.Epoch == finalEpoch && d.Epoch == 0)
	}
	switch err := d.check(p); {
	case repeat && commit == (d.State == kmsg.TransactionStateCompleteCommit):
		return nil
	case repeat:
		return kerr.InvalidTxnState
	case err != nil:
		return err
	case d.open():
		return d.decide(commit, protocol)
	case commit || protocol != RaisesEpoch:
		return kerr.InvalidTxnState
	}
	// The producer cannot know whether a write of its own has opened a transaction, or is yet
	// to. The new epoch shuts that write out.
	d.StartMs = d.nowMs
	return d.decide(false, protocol)
}

// timeOut aborts the transaction that began at startMs if it is still open, and fences its producer.
func (d *draft) timeOut(startMs int64) error {
	if !d.open() || d.StartMs != startMs {
		return nil
	}
	return d.decide(false, RaisesEpoch)
}

func (d *draft) decide(commit bool, protocol Protocol) error {
	if protocol == RaisesEpoch {
		if d.Epoch >= finalEpoch {
			if d.spareID == noID {
				return errNeedsID
			}
			d.nextID = d.spareID
		}
		d.lastEpoch = d.Epoch
		d.Epoch++
	}
	d.protocol = protocol
	if commit {
		d.enter(kmsg.TransactionStatePrepareCommit)
	} else {
		d.enter(kmsg.TransactionStatePrepareAbort)
	}
	return nil
}

// complete follows the last marker.
func (d *draft) complete() {
	if d.State == kmsg.TransactionStatePrepareCommit {
		d.enter(kmsg.TransactionStateCompleteCommit)
	} else {
		d.enter(kmsg.TransactionStateCompleteAbort)
	}
	d.Producer, d.nextID, d.Partitions = d.successor(), noID, nil
}

// successor returns the producer that goes on after the transaction's end.
func (t *Transaction) successor() Producer {
	if t.nextID != noID {
		return Producer{t.nextID, 0}
	}
	return t.Producer
}
