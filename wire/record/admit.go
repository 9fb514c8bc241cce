package record

import (
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Rules is what a topic and a request version ask of a batch. No field has a default: a limit
// of zero allows nothing.
type Rules struct {
	// MaxBatchBytes bounds the batch both as it arrives and as it is stored.
	MaxBatchBytes int
	// MaxDecompressedBytes bounds the records of a compressed batch.
	MaxDecompressedBytes int
	// Recompress stores every batch under Codec, whatever the producer chose.
	Recompress bool
	Codec      Codec
	// LogAppendTime stamps batches with the broker's clock.
	LogAppendTime bool
	// RequireKeys refuses null keys, as a compacted topic does.
	RequireKeys bool
	// AllowZstd lets the producer send zstd, which Produce permits from v7.
	AllowZstd bool
	// MaxBeforeMs and MaxAfterMs bound how far a producer's timestamp may be from the
	// broker's clock. math.MaxInt64 is no bound.
	MaxBeforeMs, MaxAfterMs int64
}

// Checker admits producers' batches. The zero value is ready. It holds no buffer between
// calls and is not for concurrent use.
type Checker struct{}

// Admit checks one partition's record set of a Produce request and returns the batch to store.
// That is data itself, with its maximum timestamp, timestamp type and CRC mended in place, or
// a new batch if the codec or the offset deltas must change. Refusals are of type *Error.
//
// budget, if not nil, is how many bytes the caller can still afford to pass through a codec.
// Admit lowers it by the work done, and returns ErrBudget when it is not enough. After any
// error, data is as it was. A batch that is stored as it came costs no allocation.
func (*Checker) Admit(data []byte, rules *Rules, nowMs int64, budget *int) (Batch, error) {
	b := Batch(data)
	if err := checkEnvelope(b, rules); err != nil {
		return nil, err
	}
	if err := checkProducerHeader(b); err != nil {
		return nil, err
	}
	if budget == nil {
		unlimited := math.MaxInt
		budget = &unlimited
	}
	plain := data[HeaderSize:]
	if b.Codec() != None {
		buf := getBuffer()
		defer buf.release()
		if err := decompressWithin(buf, b, rules, budget); err != nil {
			return nil, err
		}
		plain = buf.bytes
	}

	s, err := scan(plain, b.Count(), b.FirstTimestamp())
	if err != nil {
		return nil, refuse(kerr.InvalidRecord, "%v", err)
	}
	if rules.LogAppendTime && b.IsLogAppendTime() {
		return nil, refuse(kerr.InvalidTimestamp, "a producer may not set the timestamp type to LogAppendTime")
	}
	earliest, latest := rules.timeRange(nowMs)
	if rules.RequireKeys && s.keyless || s.minTimestamp < earliest || s.maxTimestamp > latest {
		return nil, refuseRecords(b, plain, rules.RequireKeys, earliest, latest)
	}

	codec := b.Codec()
	if rules.Recompress {
		codec = rules.Codec
	}
	rebuild := s.misnumbered || codec != b.Codec()
	if rebuild {
		if !spend(budget, len(plain)) {
			return nil, ErrBudget
		}
		if b = reencode(b, plain, codec, s.misnumbered); len(b) > rules.MaxBatchBytes {
			return nil, refuse(kerr.MessageTooLarge, "stored with compression %s the batch has %d bytes, over the topic's limit of %d (max.message.bytes)",
				codec, len(b), rules.MaxBatchBytes)
		}
	}

	// The other attributes are the broker's to set, such as compaction's delete horizon.
	attributes, maxTimestamp := b.attributes()&(codecMask|transactionalBit), s.maxTimestamp
	if rules.LogAppendTime {
		attributes, maxTimestamp = attributes|logAppendTimeBit, nowMs
	}
	if rebuild || attributes != b.attributes() || maxTimestamp != b.MaxTimestamp() {
		b.putInt16(attributesAt, attributes)
		b.putInt64(maxTimestampAt, maxTimestamp)
		b.Seal()
	}
	return b, nil
}

// checkEnvelope sees that b is one whole, undamaged v2 batch of a permitted size and codec.
// The order decides the code for a batch with several faults, and is Kafka's.
func checkEnvelope(b Batch, rules *Rules) error {
	// The smallest message of any format: a v0 one with null key and value.
	const minLegacySize = 26
	switch {
	case len(b) >= PrefixSize && b.Size() < minLegacySize:
		return refuse(kerr.CorruptMessage, "the batch claims an impossible size of %d bytes", b.Size())
	case len(b) > magicAt && uint8(b.Magic()) > magicV2:
		return refuse(kerr.CorruptMessage, "the batch has the unknown magic %d", b.Magic())
	case len(b) < PrefixSize || len(b) < b.Size():
		return refuse(kerr.InvalidRecord, "the record set's %d bytes hold no whole batch", len(b))
	case b.Magic() != magicV2:
		return refuse(kerr.InvalidRecord, "message format v%d is not accepted: use a client for Kafka 0.11 or later", b.Magic())
	case b.Size() < HeaderSize:
		return refuse(kerr.CorruptMessage, "the batch claims %d bytes, fewer than its header's %d", b.Size(), HeaderSize)
	case b.Codec() == Zstd && !rules.AllowZstd:
		return refuse(kerr.UnsupportedCompressionType, "zstd needs Produce v7 or later")
	case len(b) > b.Size():
		return refuse(kerr.InvalidRecord, "%d bytes follow the batch, but a record set is exactly one batch", len(b)-b.Size())
	case b.BaseOffset() != 0:
		return refuse(kerr.InvalidRecord, "the batch's base offset is %d, not 0", b.BaseOffset())
	case len(b) > rules.MaxBatchBytes:
		return refuse(kerr.MessageTooLarge, "the batch has %d bytes, over the topic's limit of %d (max.message.bytes)", len(b), rules.MaxBatchBytes)
	}
	if err := b.CheckCRC(); err != nil {
		return refuse(kerr.CorruptMessage, "%v", err)
	}
	return nil
}

// checkProducerHeader refuses headers that only a broker may write, or nobody.
func checkProducerHeader(b Batch) error {
	switch {
	case b.Count() <= 0 || b.LastOffset()+1 != int64(b.Count()):
		return refuse(kerr.InvalidRecord, "the batch claims %d records at offsets 0 to %d", b.Count(), b.LastOffset())
	case b.IsControl():
		return refuse(kerr.InvalidRecord, "a producer may not write control records")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return refuse(kerr.InvalidRecord, "the batch of producer %d has the negative sequence %d", b.ProducerID(), b.BaseSequence())
	case b.ProducerID() < 0 && b.IsTransactional():
		return refuse(kerr.InvalidRecord, "the transactional batch has no producer id")
	}
	return nil
}

// decompressWithin decompresses b's records into dst. Input is charged as well as output,
// because a stream of empty blocks takes time and yields nothing.
func decompressWithin(dst *buffer, b Batch, rules *Rules, budget *int) error {
	if !spend(budget, len(b)-HeaderSize) {
		return ErrBudget
	}
	allowed := min(rules.MaxDecompressedBytes, MaxRecordsBytes)
	limit := min(allowed, *budget)
	err := b.Codec().decompress(dst, b[HeaderSize:], limit)
	if err == nil {
		*budget -= len(dst.bytes)
		return nil
	}
	// A decoder that fails does not say how far it got.
	*budget -= limit
	switch {
	case !errors.Is(err, errTooLarge):
		return refuse(kerr.InvalidRecord, "the batch's %s records cannot be decompressed: %v", b.Codec(), err)
	case limit < allowed:
		return ErrBudget
	default:
		return refuse(kerr.MessageTooLarge, "the batch's records decompress to more than the limit of %d bytes", allowed)
	}
}

func spend(budget *int, bytes int) bool {
	if bytes > *budget {
		return false
	}
	*budget -= bytes
	return true
}

// timeRange returns the first and last timestamp that a producer may use.
func (r *Rules) timeRange(nowMs int64) (earliest, latest int64) {
	earliest, latest = math.MinInt64, math.MaxInt64
	if r.LogAppendTime {
		return earliest, latest
	}
	if r.MaxBeforeMs != math.MaxInt64 {
		earliest = nowMs - r.MaxBeforeMs
	}
	if r.MaxAfterMs < math.MaxInt64-nowMs {
		latest = nowMs + r.MaxAfterMs
	}
	return earliest, latest
}

// refuseRecords names the records that lack a key or are out of time. As in Kafka, a record
// is blamed for its key first, and one bad timestamp decides the batch's code.
func refuseRecords(b Batch, plain []byte, requireKeys bool, earliest, latest int64) error {
	e := &Error{Code: kerr.InvalidRecord}
	index, bad := int32(-1), 0
	for r := range b.parse(plain) {
		index++
		keyless := requireKeys && r.Key == nil
		if !keyless && (r.Timestamp == noTimestamp || earliest <= r.Timestamp && r.Timestamp <= latest) {
			continue
		}
		if !keyless {
			e.Code = kerr.InvalidTimestamp
		}
		if bad++; bad > MaxRecordErrors {
			continue
		}
		message := "a compacted topic takes no record without a key"
		if !keyless {
			message = fmt.Sprintf("timestamp %d is outside the topic's range of %d to %d", r.Timestamp, earliest, latest)
		}
		e.Records = append(e.Records, RecordError{index, message})
	}
	first := e.Records[0]
	e.Message = fmt.Sprintf("%d of the batch's records were refused, first record %d: %s", bad, first.Index, first.Message)
	return e
}

// reencode returns an unsealed copy of b under codec. Wrong offset deltas are mended, not
// refused: Kafka lets them into uncompressed batches, so clients that send them exist.
func reencode(b Batch, plain []byte, codec Codec, renumber bool) Batch {
	if !renumber {
		return assemble(b, codec, plain)
	}
	buf := getBuffer()
	defer buf.release()
	var position int64
	for r := range b.parse(plain) {
		buf.bytes = appendRecord(buf.bytes, r, r.Timestamp-b.FirstTimestamp(), position)
		position++
	}
	return assemble(b, codec, buf.bytes)
}
