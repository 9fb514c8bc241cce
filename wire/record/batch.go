// Package record reads, checks and builds Kafka's v2 record batches.
//
// A Batch is a view of bytes that its caller owns. Checker.Admit is the gate between a
// producer and the log. What it returns has a true CRC, count and maximum timestamp, has
// offset deltas that run from zero without a gap, and is framed so that every client can
// read it. Everything else here takes batches as a log holds them, where compaction may
// have left gaps or no records at all.
//
// No function trusts a length that it reads: memory follows the bytes that are present or
// really produced. Decoders, encoders and scratch buffers come from pools and go back before
// the call returns. The package starts no goroutine and takes no lock.
package record

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math"
)

const (
	// PrefixSize is the size of the base offset and the length, which the length does not count.
	PrefixSize = 12
	// HeaderSize is the size of everything before a batch's first record.
	HeaderSize = 61
)

// Where each field of the header starts. The CRC covers everything from the attributes on.
const (
	baseOffsetAt      = 0
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	crcAt             = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	firstTimestampAt  = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	countAt           = 57
)

// Bits of the attributes.
const (
	codecMask        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	deleteHorizonBit = 0x40
)

const (
	magicV2     = 2
	noTimestamp = -1
)

// The standard library uses the processor's CRC-32C instruction for this table.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is a v2 record batch, or at least its header. Getters and setters need HeaderSize
// bytes, which CheckHeader vouches for.
type Batch []byte

// BaseOffset returns the offset from which the records' deltas count.
func (b Batch) BaseOffset() int64 { return b.int64(baseOffsetAt) }

// LastOffset returns the last offset that the batch covers, even if compaction took its record.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.int32(lastOffsetDeltaAt)) }

// Size returns the size of the whole batch by its length field. It needs only PrefixSize bytes.
func (b Batch) Size() int { return PrefixSize + int(b.int32(lengthAt)) }

// LeaderEpoch returns the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32(leaderEpochAt) }

// Magic returns the version of the format.
func (b Batch) Magic() int8 { return int8(b[magicAt]) }

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

// IsLogAppendTime reports whether MaxTimestamp stands for every record's timestamp.
func (b Batch) IsLogAppendTime() bool { return b.attributes()&logAppendTimeBit != 0 }

// IsTransactional reports whether the batch is part of a transaction.
func (b Batch) IsTransactional() bool { return b.attributes()&transactionalBit != 0 }

// IsControl reports whether the batch holds a marker instead of a producer's records.
func (b Batch) IsControl() bool { return b.attributes()&controlBit != 0 }

// FirstTimestamp returns the time from which the records' deltas count.
func (b Batch) FirstTimestamp() int64 { return b.int64(firstTimestampAt) }

// MaxTimestamp returns the greatest timestamp of any record, or -1.
func (b Batch) MaxTimestamp() int64 { return b.int64(maxTimestampAt) }

// ProducerID returns the id of an idempotent producer, or -1.
func (b Batch) ProducerID() int64 { return b.int64(producerIDAt) }

// ProducerEpoch returns the epoch of an idempotent producer, or -1.
func (b Batch) ProducerEpoch() int16 { return b.int16(producerEpochAt) }

// BaseSequence returns the sequence number at BaseOffset, or -1.
func (b Batch) BaseSequence() int32 { return b.int32(baseSequenceAt) }

// LastSequence returns the sequence number at LastOffset, or -1. Zero follows math.MaxInt32.
func (b Batch) LastSequence() int32 {
	base := b.BaseSequence()
	if base < 0 {
		return -1
	}
	return (base + b.int32(lastOffsetDeltaAt)) & math.MaxInt32
}

// Count returns the number of records.
func (b Batch) Count() int32 { return b.int32(countAt) }

// SetBaseOffset moves the batch to an offset. The CRC stays true.
func (b Batch) SetBaseOffset(offset int64) { b.putInt64(baseOffsetAt, offset) }

// SetLeaderEpoch stamps the batch with its leader's epoch. The CRC stays true.
func (b Batch) SetLeaderEpoch(epoch int32) { b.putInt32(leaderEpochAt, epoch) }

// Seal makes the length and the CRC true, after a change to the bytes.
func (b Batch) Seal() {
	b.putInt32(lengthAt, int32(len(b)-PrefixSize))
	b.putInt32(crcAt, int32(b.checksum()))
}

// CheckHeader reports whether b starts with a plausible v2 header. It may end there.
func (b Batch) CheckHeader() error {
	switch {
	case len(b) < HeaderSize:
		return fmt.Errorf("batch header has %d of its %d bytes: %w", len(b), HeaderSize, io.ErrUnexpectedEOF)
	case b.Magic() != magicV2:
		return fmt.Errorf("batch has magic %d, not %d", b.Magic(), magicV2)
	case b.Size() < HeaderSize:
		return fmt.Errorf("batch claims %d bytes, fewer than its header's %d", b.Size(), HeaderSize)
	}
	return nil
}

// CheckCRC reports whether b, which is exactly one whole batch, matches its checksum.
func (b Batch) CheckCRC() error {
	if len(b) < HeaderSize || len(b) != b.Size() {
		return fmt.Errorf("%d bytes are not one whole batch", len(b))
	}
	if stored, sum := uint32(b.int32(crcAt)), b.checksum(); stored != sum {
		return fmt.Errorf("batch has CRC %08x, but its bytes give %08x", stored, sum)
	}
	return nil
}

// Split cuts the first batch from data and checks its header, but not its CRC. It returns
// io.ErrUnexpectedEOF itself if data ends before the batch does.
func Split(data []byte) (b Batch, rest []byte, err error) {
	if len(data) < HeaderSize {
		return nil, data, io.ErrUnexpectedEOF
	}
	if err := Batch(data).CheckHeader(); err != nil {
		return nil, data, err
	}
	size := Batch(data).Size()
	if size > len(data) {
		return nil, data, io.ErrUnexpectedEOF
	}
	return data[:size:size], data[size:], nil
}

func (b Batch) attributes() int16 { return b.int16(attributesAt) }
func (b Batch) checksum() uint32  { return crc32.Checksum(b[attributesAt:], castagnoli) }

func (b Batch) int16(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

func (b Batch) putInt16(at int, v int16) { binary.BigEndian.PutUint16(b[at:], uint16(v)) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
