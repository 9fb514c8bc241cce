package record

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
)

// lz4Raw frames blocks by hand.
func lz4Raw(flags byte, blocks ...[]byte) []byte {
	frame := append(binary.LittleEndian.AppendUint32(nil, lz4Magic), flags, 0x40)
	frame = append(frame, byte(xxh32(frame[4:])>>8))
	for _, block := range append(blocks, nil) {
		frame = append(binary.LittleEndian.AppendUint32(frame, uint32(len(block))), block...)
	}
	return frame
}

func legacyMessage(magic byte) []byte {
	body := append([]byte{magic, 0}, make([]byte, 8*magic)...)
	body = append(body, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 1, 'v')
	m := binary.BigEndian.AppendUint32(make([]byte, 8), uint32(4+len(body)))
	return append(binary.BigEndian.AppendUint32(m, crc32.ChecksumIEEE(body)), body...)
}

// verdict is a record set and the code that it gets, nil if it is stored.
type verdict struct {
	name  string
	data  []byte
	want  *kerr.Error
	kafka *kerr.Error // what Apache Kafka 4.4 answers
	rules func(*Rules)
}

func verdicts(nowMs int64) []verdict {
	var (
		stored   *kerr.Error
		invalid  = kerr.InvalidRecord
		corrupt  = kerr.CorruptMessage
		tooLarge = kerr.MessageTooLarge
		badTime  = kerr.InvalidTimestamp
		unknown  = kerr.UnknownServerError

		compact    = func(r *Rules) { r.RequireKeys = true }
		appendTime = func(r *Rules) { r.LogAppendTime = true }
		recent     = func(r *Rules) { r.MaxBeforeMs = 3_600_000 }
		unpacked   = func(r *Rules) { r.Recompress = true }
		noZstd     = func(r *Rules) { r.AllowZstd = false }
	)
	good := Build(BuildOptions{}, sample(nowMs)...)
	plain := []byte(good[HeaderSize:])
	one := Build(BuildOptions{}, Record{Timestamp: nowMs})
	set32 := func(at int, v int32) Batch { return edit(good, func(b Batch) { b.putInt32(at, v) }) }
	flag := func(bits int16) Batch { return edit(good, func(b Batch) { b.putInt16(attributesAt, bits) }) }
	length := func(n uint32) []byte {
		return slices.Concat(good[:8], binary.BigEndian.AppendUint32(nil, n), good[12:])
	}
	counted := func(n int32) Batch {
		return edit(good, func(b Batch) { b.putInt32(countAt, n); b.putInt32(lastOffsetDeltaAt, n-1) })
	}
	at := func(timestamp int64) Batch { return Build(BuildOptions{}, Record{Timestamp: timestamp}) }
	zeros := func(codec Codec, n int) Batch {
		return Build(BuildOptions{Codec: codec}, Record{Timestamp: nowMs, Value: make([]byte, n)})
	}
	// One record of eight zeros, whose block ends in a match.
	endsInMatch := []byte{0x74, 28, 0, 0, 0, 1, 16, 0, 1, 0, 0}
	repeats := Build(BuildOptions{}, slices.Repeat(sample(nowMs), 50)...)

	all := []verdict{
		{"no bytes", []byte{}, invalid, invalid, nil},
		{"part of a prefix", good[:7], invalid, invalid, nil},
		{"part of a header", good[:40], invalid, invalid, nil},
		{"cut short", good[:len(good)-1], invalid, invalid, nil},
		{"negative length", length(math.MaxUint32), corrupt, corrupt, nil},
		{"length below any format's", length(13), corrupt, corrupt, nil},
		{"length below the header's", length(30)[:42], corrupt, unknown, nil},
		{"huge length", length(1 << 30), invalid, invalid, nil},
		{"wrong CRC", flipped(good, -1, 1), corrupt, corrupt, nil},
		{"magic 0", legacyMessage(0), invalid, invalid, nil},
		{"magic 1", legacyMessage(1), invalid, invalid, nil},
		{"magic 3", flipped(good, magicAt, 1), corrupt, corrupt, nil},
		{"two batches", slices.Concat(good, good), invalid, invalid, nil},
		{"a batch and part of another", slices.Concat(good, good[:30]), invalid, stored, nil},
		{"base offset", flipped(good, 7, 1), invalid, invalid, nil},
		{"any leader epoch", set32(leaderEpochAt, 99), stored, stored, nil},
		{"no records", Build(BuildOptions{}), invalid, invalid, nil},
		{"negative count", counted(-2), invalid, invalid, nil},
		{"count against last offset", set32(lastOffsetDeltaAt, 3), invalid, invalid, nil},
		{"control", flag(controlBit), invalid, invalid, nil},
		{"delete horizon", flag(0x40), stored, stored, nil},
		{"transactional without a producer", flag(transactionalBit), invalid, kerr.TransactionalIDAuthorizationFailed, nil},
		{"negative sequence", Build(BuildOptions{Producer: &Producer{ID: 7, Sequence: -1}}, sample(nowMs)...), invalid, invalid, nil},
		{"unknown codec", flag(5), invalid, unknown, nil},
		{"zstd too early", zeros(Zstd, 1), kerr.UnsupportedCompressionType, kerr.UnsupportedCompressionType, noZstd},
		{"too large", zeros(None, 1<<20), tooLarge, tooLarge, nil},
		{"too large once recompressed", zeros(Gzip, 1<<20), tooLarge, tooLarge, unpacked},
		{"null key", good, invalid, invalid, compact},
		{"empty key", Build(BuildOptions{}, sample(nowMs)[:2]...), stored, stored, compact},
		{"too old", good, badTime, badTime, recent},
		{"too new", at(nowMs + 7_200_000), badTime, badTime, nil},
		{"too new but restamped", at(nowMs + 7_200_000), stored, stored, appendTime},
		{"no timestamp", at(-1), stored, stored, recent},
		{"negative timestamp", at(-7), stored, stored, nil},
		{"producer claims append time", flag(logAppendTimeBit), stored, stored, nil},
		{"producer claims append time where it is used", flag(logAppendTimeBit), badTime, badTime, appendTime},

		{"gzip with a wrong checksum", withPayload(good, Gzip, flipped(compressed(Gzip, plain), -5, 1)), invalid, unknown, nil},
		{"gzip with a reserved flag", withPayload(good, Gzip, flipped(compressed(Gzip, plain), 3, 0x80)), invalid, stored, nil},
		{"two gzip members", withPayload(good, Gzip, compressed(Gzip, plain[:9]), compressed(Gzip, plain[9:])), invalid, stored, nil},
		{"bare snappy", withPayload(good, Snappy, snappy.Encode(nil, plain)), stored, stored, nil},
		{"S2 for snappy", withPayload(repeats, Snappy, s2.Encode(nil, repeats[HeaderSize:])), invalid, unknown, nil},
		{"xerial version 0", withPayload(good, Snappy, flipped(compressed(Snappy, plain), 11, 1)), stored, stored, nil},
		{"lz4 with every option", withPayload(good, LZ4, lz4Frame(plain, lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(plain))))), stored, stored, nil},
		{"lz4 with a wrong header checksum", withPayload(good, LZ4, flipped(lz4Frame(plain), 6, 1)), invalid, unknown, nil},
		{"lz4 with a wrong content checksum", withPayload(good, LZ4, flipped(lz4Frame(plain), -1, 1)), invalid, stored, nil},
		{"lz4 with a wrong block checksum", withPayload(good, LZ4, flipped(lz4Frame(plain, lz4.BlockChecksumOption(true)), -9, 1)), invalid, unknown, nil},
		{"legacy lz4", withPayload(good, LZ4, lz4Frame(plain, lz4.LegacyOption(true))), invalid, unknown, nil},
		{"lz4 by hand", withPayload(one, LZ4, lz4Raw(0x60, append([]byte{0x70}, one[HeaderSize:]...))), stored, stored, nil},
		{"lz4 with linked blocks", withPayload(one, LZ4, lz4Raw(0x40, append([]byte{0x70}, one[HeaderSize:]...))), invalid, unknown, nil},
		{"lz4 block that ends in a match", withPayload(one, LZ4, lz4Raw(0x60, endsInMatch)), invalid, unknown, nil},
		{"two zstd frames", withPayload(good, Zstd, compressed(Zstd, plain[:9]), compressed(Zstd, plain[9:])), invalid, stored, nil},
		{"zstd with a 256 MiB window", withPayload(one, Zstd, []byte(zstdMagic), []byte{0, 18 << 3, 7<<3 | 1, 0, 0}, one[HeaderSize:]), invalid, unknown, nil},
	}

	for _, codec := range codecs {
		add := func(name string, data []byte, want, kafka *kerr.Error) {
			all = append(all, verdict{codec.String() + ": " + name, data, want, kafka, nil})
		}
		// ifIn picks Kafka's answer where it depends on the codec.
		ifIn := func(then, otherwise *kerr.Error, among ...Codec) *kerr.Error {
			if slices.Contains(among, codec) {
				return then
			}
			return otherwise
		}
		packed := func(like Batch, plain ...byte) Batch { return withPayload(like, codec, compressed(codec, plain)) }
		add("good", packed(good, plain...), stored, stored)
		add("fewer records than counted", packed(counted(4), plain...), invalid, invalid)
		add("more records than counted", packed(counted(2), plain...), invalid, invalid)
		add("huge count", packed(counted(math.MaxInt32), plain...), invalid, invalid)
		// A record's numbers are in zigzag form: 1 is -1, 2 is 1, 3 is -2.
		add("wrong offset delta", packed(one, 12, 0, 0, 10, 1, 1, 0), stored, ifIn(stored, unknown, None))
		add("padded varint", packed(one, 14, 0, 0x80, 0, 0, 1, 1, 0), stored, stored)
		add("six-byte varint", packed(one, 22, 0, 0, 0x80, 0x80, 0x80, 0x80, 0x80, 0, 1, 1, 0), invalid, invalid)
		add("negative record length", packed(one, 13, 0, 0, 0, 1, 1, 0), invalid, invalid)
		add("record length too short", packed(one, 10, 0, 0, 0, 1, 1, 0), invalid, ifIn(invalid, stored, None))
		add("record length too long", packed(one, 14, 0, 0, 0, 1, 1, 0), invalid, ifIn(invalid, stored, None))
		add("spare byte in a record", packed(one, 14, 0, 0, 0, 1, 1, 0, 0), invalid, invalid)
		add("key past the end", packed(one, 12, 0, 0, 0, 40, 1, 0), invalid, invalid)
		add("key of length -2", packed(one, 12, 0, 0, 0, 3, 1, 0), invalid, stored)
		add("negative header count", packed(one, 12, 0, 0, 0, 1, 1, 1), invalid, invalid)
		add("missing header", packed(one, 12, 0, 0, 0, 1, 1, 2), invalid, invalid)
		add("null header key", packed(one, 16, 0, 0, 0, 1, 1, 2, 1, 1), invalid, invalid)
		add("header value past the end", packed(one, 16, 0, 0, 0, 1, 1, 2, 0, 8), invalid, invalid)
		if codec != None {
			stream := compressed(codec, plain)
			add("not compressed", withPayload(good, codec, plain), invalid, unknown)
			add("no stream", withPayload(good, codec), invalid, ifIn(invalid, unknown, Zstd))
			add("stream cut short", withPayload(good, codec, stream[:len(stream)-3]), invalid, unknown)
			add("bytes after the stream", withPayload(good, codec, stream, []byte("extra")), invalid, ifIn(stored, unknown, Gzip, LZ4))
			add("bomb", zeros(codec, 5<<20), tooLarge, stored)
		}
	}
	return all
}
