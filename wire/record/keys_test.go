package record

import (
	"slices"
	"testing"
)

func FuzzEachKeyAgreesWithRecords(f *testing.F) {
	records := []Record{{Key: []byte("a"), Headers: []Header{{"h", nil}}}, {Timestamp: 1 << 50}, {Key: []byte{}}, {Key: make([]byte, 200), Value: []byte("v")}}
	for codec := None; codec <= Zstd; codec++ {
		f.Add([]byte(Build(BuildOptions{Codec: codec}, records...)))
	}
	plain := Build(BuildOptions{}, records...)
	for at := HeaderSize; at < HeaderSize+30; at++ {
		f.Add(slices.Concat([]byte(plain[:at]), []byte{0xff}, []byte(plain[at+1:])))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want []string
		keysErr := Batch(data).EachKey(func(key []byte) { got = append(got, string(key)) })
		for r, err := range Batch(data).Records() {
			if err != nil {
				return
			} else if r.Key != nil {
				want = append(want, string(r.Key))
			}
		}
		if keysErr != nil || !slices.Equal(got, want) {
			t.Errorf("got %q and %v, want %q", got, keysErr, want)
		}
	})
}
