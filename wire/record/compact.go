package record

import "slices"

// DeleteHorizon returns the time from which compaction may drop the batch's tombstones or its
// marker, if one has been set. It stands in the place of FirstTimestamp.
func (b Batch) DeleteHorizon() (ms int64, ok bool) {
	return b.FirstTimestamp(), b.attributes()&deleteHorizonBit != 0
}

// WithDeleteHorizon returns a copy of a whole batch that has the given horizon and the same records.
func (b Batch) WithDeleteHorizon(ms int64) (Batch, error) {
	like := slices.Clone(b[:HeaderSize])
	like.putInt16(attributesAt, b.attributes()|deleteHorizonBit)
	like.putInt64(firstTimestampAt, ms)
	return b.rewrite(like, func(Record) bool { return true })
}

// Filter returns a whole batch with only the records that keep accepts: b itself if that is all,
// and nil if it is none. Offsets, sequences and the codec stay as they are.
func (b Batch) Filter(keep func(Record) bool) (Batch, error) { return b.rewrite(b, keep) }

// rewrite encodes the records to keep under the header of like.
func (b Batch) rewrite(like Batch, keep func(Record) bool) (Batch, error) {
	source, plain := getBuffer(), getBuffer()
	defer source.release()
	defer plain.release()
	p, err := b.scannedRecords(source)
	if err != nil {
		return nil, err
	}
	count, latest := int32(0), int64(noTimestamp)
	for r := range b.parse(p) {
		if keep(r) {
			plain.bytes = appendRecord(plain.bytes, r, r.Timestamp-like.FirstTimestamp(), r.Offset-b.BaseOffset())
			count, latest = count+1, max(latest, r.Timestamp)
		}
	}
	switch {
	case count == 0:
		return nil, nil
	case count == b.Count() && slices.Equal(like[:HeaderSize], b[:HeaderSize]):
		return b, nil
	}
	fresh := assemble(like, b.Codec(), plain.bytes)
	if !b.IsLogAppendTime() {
		fresh.putInt64(maxTimestampAt, latest)
	}
	fresh.putInt32(countAt, count)
	fresh.Seal()
	return fresh, nil
}

// Emptied returns a batch with no records and no timestamps that covers b's offsets, and has its
// leader epoch, producer and sequences.
func (b Batch) Emptied() Batch {
	empty := slices.Clone(b[:HeaderSize])
	empty.putInt16(attributesAt, b.attributes()&(transactionalBit|controlBit))
	empty.putInt64(firstTimestampAt, noTimestamp)
	empty.putInt64(maxTimestampAt, noTimestamp)
	empty.putInt32(countAt, 0)
	empty.Seal()
	return empty
}

// Placeholder is Emptied, but belongs to no producer and no transaction.
func (b Batch) Placeholder() Batch {
	empty := Build(BuildOptions{})
	empty.SetBaseOffset(b.BaseOffset())
	empty.SetLeaderEpoch(b.LeaderEpoch())
	empty.putInt32(lastOffsetDeltaAt, b.int32(lastOffsetDeltaAt))
	empty.Seal()
	return empty
}
