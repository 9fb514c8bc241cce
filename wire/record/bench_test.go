package record

import (
	"fmt"
	"slices"
	"testing"
)

// recordsIn16KiB is how many 100-byte records fill a Java producer's default batch.
const recordsIn16KiB = 148

func typicalBatch(codec Codec, count int) Batch {
	var records []Record
	for value := range slices.Chunk(prose(100*count), 100) {
		records = append(records, Record{Timestamp: now + int64(len(records)/50), Value: value})
	}
	return Build(BuildOptions{Codec: codec, Producer: &Producer{ID: 1}}, records...)
}

// BenchmarkAdmit counts the bytes of values, before compression.
func BenchmarkAdmit(b *testing.B) {
	for _, codec := range codecs {
		for _, count := range []int{recordsIn16KiB, 1} {
			b.Run(fmt.Sprintf("%s/records=%d", codec, count), func(b *testing.B) {
				var c Checker
				data, rules := typicalBatch(codec, count), defaultRules()
				b.SetBytes(100 * int64(count))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := c.Admit(data, rules, now, nil); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
