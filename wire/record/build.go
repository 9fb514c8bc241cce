package record

import (
	"encoding/binary"
	"math/bits"
)

// Producer names an idempotent producer and the sequence number of its first record.
type Producer struct {
	ID       int64
	Epoch    int16
	Sequence int32
}

// BuildOptions describes a batch to Build. The zero value is a plain uncompressed batch.
type BuildOptions struct {
	Codec                  Codec
	Producer               *Producer
	Transactional, Control bool
}

// Build encodes records as a new batch with base offset 0 and leader epoch -1. Offsets go
// by position: the records' own are ignored. It panics if opts.Codec is not a known codec.
func Build(opts BuildOptions, records ...Record) Batch {
	first, latest := int64(noTimestamp), int64(noTimestamp)
	if len(records) > 0 {
		first = records[0].Timestamp
	}
	plain := getBuffer()
	defer plain.release()
	for i, r := range records {
		plain.bytes = appendRecord(plain.bytes, r, r.Timestamp-first, int64(i))
		latest = max(latest, r.Timestamp)
	}
	b := assemble(make(Batch, HeaderSize), opts.Codec, plain.bytes)

	attributes := b.attributes()
	if opts.Transactional {
		attributes |= transactionalBit
	}
	if opts.Control {
		attributes |= controlBit
	}
	producer := Producer{ID: -1, Epoch: -1, Sequence: -1}
	if opts.Producer != nil {
		producer = *opts.Producer
	}
	b.SetLeaderEpoch(-1)
	b[magicAt] = magicV2
	b.putInt16(attributesAt, attributes)
	b.putInt32(lastOffsetDeltaAt, int32(len(records)-1))
	b.putInt64(firstTimestampAt, first)
	b.putInt64(maxTimestampAt, latest)
	b.putInt32(countAt, int32(len(records)))
	b.SetProducer(producer)
	return b
}

// SetProducer makes the batch p's, and its length and CRC true.
func (b Batch) SetProducer(p Producer) {
	b.putInt64(producerIDAt, p.ID)
	b.putInt16(producerEpochAt, p.Epoch)
	b.putInt32(baseSequenceAt, p.Sequence)
	b.Seal()
}

// assemble returns a new, unsealed batch of like's header and the plain records under codec.
func assemble(like Batch, codec Codec, plain []byte) Batch {
	if codec != None {
		packed := getBuffer()
		defer packed.release()
		codec.compress(packed, plain)
		plain = packed.bytes
	}
	b := make(Batch, HeaderSize+len(plain))
	copy(b, like[:HeaderSize])
	copy(b[HeaderSize:], plain)
	b.putInt16(attributesAt, like.attributes()&^codecMask|int16(codec))
	return b
}

func appendRecord(dst []byte, r Record, timestampDelta, offsetDelta int64) []byte {
	size := 1 + varintSize(timestampDelta) + varintSize(offsetDelta) +
		fieldSize(len(r.Key)) + fieldSize(len(r.Value)) + varintSize(int64(len(r.Headers)))
	for _, h := range r.Headers {
		size += fieldSize(len(h.Key)) + fieldSize(len(h.Value))
	}
	dst = binary.AppendVarint(dst, int64(size))
	dst = append(dst, 0) // attributes
	dst = binary.AppendVarint(dst, timestampDelta)
	dst = binary.AppendVarint(dst, offsetDelta)
	dst = appendNullable(dst, r.Key)
	dst = appendNullable(dst, r.Value)
	dst = binary.AppendVarint(dst, int64(len(r.Headers)))
	for _, h := range r.Headers {
		dst = append(binary.AppendVarint(dst, int64(len(h.Key))), h.Key...)
		dst = appendNullable(dst, h.Value)
	}
	return dst
}

func appendNullable(dst, b []byte) []byte {
	if b == nil {
		return append(dst, null)
	}
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

// fieldSize is the size of n bytes with their length. Null takes as much as empty.
func fieldSize(n int) int { return varintSize(int64(n)) + n }

func varintSize(v int64) int { return (bits.Len64(uint64(v<<1^v>>63)|1) + 6) / 7 }
