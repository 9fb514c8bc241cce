package record

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pierrec/lz4/v4"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const now = 1_800_000_000_000

var codecs = []Codec{None, Gzip, Snappy, LZ4, Zstd}

// defaultRules are those of a Kafka topic with no settings, but for the decompressed size.
func defaultRules() *Rules {
	return &Rules{MaxBatchBytes: 1048588, MaxDecompressedBytes: 4 << 20, AllowZstd: true, MaxBeforeMs: math.MaxInt64, MaxAfterMs: 3_600_000}
}

func sample(nowMs int64) []Record {
	return []Record{
		{Timestamp: nowMs - 5, Key: []byte("k"), Value: bytes.Repeat([]byte("value "), 40), Headers: []Header{{"h", []byte("v")}, {"", nil}}},
		{Offset: 1, Timestamp: nowMs, Key: []byte{}},
		{Offset: 2, Timestamp: nowMs - 1<<40, Value: []byte{}},
	}
}

// prose returns n bytes that compress about as well as logs do.
func prose(n int) []byte {
	words := []string{"order ", "created ", `"user":`, "status=200 ", "/api/v1/items/", "warehouse ", "\n"}
	random := rand.New(rand.NewPCG(1, 2))
	var p []byte
	for len(p) < n {
		p = append(append(p, words[random.IntN(len(words))]...), byte('0'+random.IntN(64)))
	}
	return p[:n]
}

// edit returns a changed copy of b with a true length and CRC.
func edit(b Batch, change func(Batch)) Batch {
	b = slices.Clone(b)
	change(b)
	b.Seal()
	return b
}

// flipped returns a copy of b with some bits of one byte changed. A negative place counts from the end.
func flipped(b []byte, at int, bits byte) []byte {
	b = slices.Clone(b)
	b[(at+len(b))%len(b)] ^= bits
	return b
}

// withPayload returns like's header over other bytes, said to be compressed with codec.
func withPayload(like Batch, codec Codec, payload ...[]byte) Batch {
	return edit(append(like[:HeaderSize:HeaderSize], slices.Concat(payload...)...), func(b Batch) {
		b.putInt16(attributesAt, b.attributes()&^codecMask|int16(codec))
	})
}

func compressed(codec Codec, plain []byte) []byte {
	return assemble(make(Batch, HeaderSize), codec, plain)[HeaderSize:]
}

func lz4Frame(plain []byte, options ...lz4.Option) []byte {
	var buf buffer
	w := lz4.NewWriter(&buf)
	must(w.Apply(options...))
	writeStream(w, plain)
	return buf.bytes
}

// collect returns copies of a batch's records.
func collect(t testing.TB, b Batch) []Record {
	t.Helper()
	var all []Record
	for r, err := range b.Records() {
		if err != nil {
			t.Fatal(err)
		}
		r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
		for i := range r.Headers {
			r.Headers[i].Value = bytes.Clone(r.Headers[i].Value)
		}
		all = append(all, r)
	}
	return all
}
