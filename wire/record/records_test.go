package record

import (
	"reflect"
	"slices"
	"testing"
)

func TestRecordsRoundTrip(t *testing.T) {
	for _, codec := range codecs {
		b, want := Build(BuildOptions{Codec: codec}, sample(now)...), sample(now)
		b.SetBaseOffset(50)
		for i := range want {
			want[i].Offset += 50
		}
		if got := collect(t, b); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", codec, got)
		}
		if got := collect(t, withPayload(Build(BuildOptions{}), codec)); len(got) != 0 {
			t.Errorf("%s: an emptied batch gave %+v", codec, got)
		}
	}
}

// FuzzRecords reads bytes as a log would hold them: a batch gives its count or one error.
func FuzzRecords(f *testing.F) {
	for _, v := range verdicts(now) {
		if len(v.data) < 1<<10 {
			f.Add(v.data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var records, failures int32
		for _, err := range Batch(data).Records() {
			if err != nil {
				failures++
			} else {
				records++
			}
		}
		if failures > 0 && records+failures != 1 || failures == 0 && records != max(0, Batch(data).Count()) {
			t.Fatalf("%d records and %d errors", records, failures)
		}
	})
}

func FuzzEachKeyAgreesWithRecords(f *testing.F) {
	records := []Record{{Key: []byte("a"), Headers: []Header{{"h", nil}}}, {Timestamp: 1 << 50}, {Key: []byte{}}, {Key: make([]byte, 200), Value: []byte("v")}}
	for _, codec := range codecs {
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
