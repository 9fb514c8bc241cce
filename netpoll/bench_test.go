package netpoll

import (
	"fmt"
	"io"
	"slices"
	"testing"
)

// BenchmarkStream pipelines frames on one connection, each answered with five bytes.
func BenchmarkStream(b *testing.B) {
	for _, size := range []int{200, 16 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := start(b, Config{}, always(tails))
			c := s.dial()
			c.flood(slices.Repeat(appendFrame(nil, make([]byte, size)), (1<<20)/size))
			b.SetBytes(int64(size))
			b.ReportAllocs()
			b.ResetTimer()
			_, err := io.CopyN(io.Discard, c, int64(b.N)*(prefixBytes+1))
			must(b, err)
		})
	}
}
