package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

func TestCodecNames(t *testing.T) {
	for _, codec := range codecs {
		if got, ok := ParseCodec(codec.String()); !ok || got != codec {
			t.Errorf("%s parses as %s", codec, got)
		}
	}
	_, producer := ParseCodec("producer")
	if got, ok := ParseCodec("uncompressed"); !ok || got != None || producer || Codec(7).String() != "codec(7)" {
		t.Error("a name outside the five is mishandled")
	}
}

func TestLimitIsExact(t *testing.T) {
	noise := make([]byte, 70_000)
	for i := range noise {
		noise[i] = byte(rand.Uint32())
	}
	for _, plain := range [][]byte{prose(1), prose(15), prose(16), prose(39), noise, prose(zstdFirstTry), prose(1_200_000)} {
		var streamed buffer
		w, err := zstd.NewWriter(&streamed, zstd.WithEncoderConcurrency(1))
		must(err)
		writeStream(w, plain)
		for codec, streams := range map[Codec][][]byte{
			Gzip:   {compressed(Gzip, plain)},
			Snappy: {compressed(Snappy, plain)},
			LZ4:    {compressed(LZ4, plain), lz4Frame(plain, lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(plain))))},
			Zstd:   {compressed(Zstd, plain), streamed.bytes},
		} {
			for _, stream := range streams {
				var out buffer
				if err := codec.decompress(&out, stream, len(plain)); err != nil || !bytes.Equal(out.bytes, plain) {
					t.Errorf("%s, %d bytes: got %d, %v", codec, len(plain), len(out.bytes), err)
				}
				for _, limit := range []int{len(plain) - 1, len(plain) / 3, 0} {
					if err := codec.decompress(new(buffer), stream, limit); !errors.Is(err, errTooLarge) {
						t.Errorf("%s, %d bytes: a limit of %d gave %v", codec, len(plain), limit, err)
					}
				}
			}
		}
	}
}

func TestMemoryFollowsOutput(t *testing.T) {
	const claim = 100 << 20
	zeros, rawBlock := make([]byte, 16<<20), []byte{1<<3 | 1, 0, 0, 'x'}
	for _, c := range []struct {
		name   string
		codec  Codec
		stream []byte
		limit  int
		ok     bool
	}{
		{"claimed size", Snappy, append(binary.AppendUvarint(nil, claim), 0, 'x'), MaxRecordsBytes, false},
		{"claimed size", Zstd, slices.Concat([]byte(zstdMagic+"\xa0"), binary.LittleEndian.AppendUint32(nil, claim), rawBlock), MaxRecordsBytes, false},
		{"claimed window", Zstd, slices.Concat([]byte(zstdMagic+"\x00\x88"), rawBlock), MaxRecordsBytes, true},
		{"claimed block size", LZ4, lz4Frame([]byte("x"), lz4.BlockSizeOption(lz4.Block4Mb)), MaxRecordsBytes, true},
		{"bomb", Gzip, compressed(Gzip, zeros), 100 << 10, false},
		{"bomb", Snappy, compressed(Snappy, zeros), 100 << 10, false},
		{"bomb", LZ4, lz4Frame(zeros), 100 << 10, false},
		{"bomb", Zstd, compressed(Zstd, zeros), 100 << 10, false},
		{"unsized bomb", Zstd, slices.Concat([]byte(zstdMagic+"\x00\x88"), bytes.Repeat([]byte{2, 0, 0x10, 0}, 8000), rawBlock), 100 << 10, false},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := c.codec.decompress(new(buffer), c.stream, c.limit)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; (err == nil) != c.ok || used > 2<<20 {
			t.Errorf("%s %s: allocated %d bytes, error %v", c.codec, c.name, used, err)
		}
	}
}

// FuzzDecompress also holds the hand-read LZ4 frames against the library's reader.
func FuzzDecompress(f *testing.F) {
	for _, codec := range codecs[1:] {
		f.Add(uint8(codec), compressed(codec, prose(300)))
	}
	f.Add(uint8(LZ4), lz4Frame(prose(300), lz4.BlockChecksumOption(true), lz4.SizeOption(300)))
	f.Fuzz(func(t *testing.T, number uint8, stream []byte) {
		const limit = 1 << 20
		codec, out := Codec(number&codecMask), getBuffer()
		defer out.release()
		if codec.decompress(out, stream, limit) != nil {
			return
		}
		if len(out.bytes) > limit {
			t.Fatalf("%d bytes passed the limit", len(out.bytes))
		}
		if codec == LZ4 {
			var want buffer
			if _, err := lz4.NewReader(bytes.NewReader(stream)).WriteTo(&want); err != nil || !bytes.Equal(out.bytes, want.bytes) {
				t.Fatalf("the library reads %d bytes, not %d: %v", len(want.bytes), len(out.bytes), err)
			}
		}
	})
}
