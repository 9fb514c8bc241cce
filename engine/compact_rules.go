package engine

import (
	"math"

	"github.com/weir-mq/weir/wire/record"
)

// clean returns what a pass keeps of a batch, or nil.
func (p *cleaning) clean(d *draft, b record.Batch, aborted bool) (kept record.Batch, err error) {
	switch {
	case b.BaseOffset() >= p.end:
		return b, nil
	case b.LastOffset() < p.start:
		return nil, nil
	case b.IsControl():
		kept, err = p.cleanMarker(d, b)
	case !aborted:
		kept, err = p.cleanRecords(d, b)
	}
	if kept == nil && p.log.isLastOfProducer(b) {
		kept = b.Emptied()
	}
	return kept, err
}

// cleanRecords drops the records that a later one of their key replaces, and expired tombstones.
func (p *cleaning) cleanRecords(d *draft, b record.Batch) (record.Batch, error) {
	expired, tombstones := p.expired(d, b), false
	kept, err := b.Filter(func(r record.Record) bool {
		switch {
		case r.Offset >= p.end:
		case r.Key == nil:
			p.keyless++
			return false
		case p.keys.supersedes(r.Key, r.Offset):
			return false
		case r.Value == nil && expired:
			d.purged = r.Offset + 1
			return false
		case r.Value == nil:
			tombstones = true
		}
		return true
	})
	// A horizon is for the whole batch, so it waits until all of that has been mapped.
	if err != nil || !tombstones || b.LastOffset() >= p.end {
		return kept, err
	}
	return p.await(d, kept)
}

// cleanMarker treats a marker like a tombstone, once nothing is left of its transaction.
func (p *cleaning) cleanMarker(d *draft, b record.Batch) (record.Batch, error) {
	switch id := b.ProducerID(); {
	case p.after.isOpen(id):
		return b, nil
	case b.Count() == 0:
		return nil, nil
	case p.expired(d, b) && !p.before.isOpen(id):
		d.purged = b.LastOffset() + 1
		return nil, nil
	}
	return p.await(d, b)
}

func (p *cleaning) expired(d *draft, b record.Batch) bool {
	horizonMs, set := b.DeleteHorizon()
	return set && p.nowMs >= horizonMs && d.mayPurge && !d.deferred
}

// await sees to it that a batch has a delete horizon, and that a pass follows it.
func (p *cleaning) await(d *draft, b record.Batch) (_ record.Batch, err error) {
	horizonMs, set := b.DeleteHorizon()
	if !set {
		horizonMs = d.nowMs + min(p.settings.DeleteRetentionMs, math.MaxInt64/2)
		b, err = b.WithDeleteHorizon(horizonMs)
	}
	if d.mayPurge || horizonMs > p.nowMs {
		p.horizonMs = max(p.horizonMs, horizonMs)
	}
	return b, err
}

// isLastOfProducer says whether a copy of the log needs this batch to learn the sequence, or
// failing that the epoch, of a producer that has not expired.
func (l *Log) isLastOfProducer(b record.Batch) bool {
	if b.ProducerID() < 0 {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch p := l.producers[b.ProducerID()]; {
	case p == nil:
		return false
	case p.Count > 0:
		return p.Window[p.Count-1].Offset == b.BaseOffset()
	default:
		return p.MarkerEnd == b.LastOffset()+1
	}
}
