package find

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir-mq/weir/wire/record"
)

func queryOf(terms string) (Query, error) {
	q := NewQuery("t")
	for term := range strings.FieldsSeq(terms) {
		name, value, _ := strings.Cut(term, "=")
		if err := q.Set(name, value, time.UnixMilli(10_000)); err != nil {
			return q, err
		}
	}
	return q, nil
}

func TestFilterPassesWhatMeetsAllItsTerms(t *testing.T) {
	records := []record.Record{
		{Timestamp: 9000, Key: []byte("a"), Value: []byte("red fox"), Headers: []record.Header{{Key: "h", Value: []byte("1")}, {Key: "h", Value: []byte("x=y")}}},
		{Timestamp: 5000, Key: []byte{}, Value: []byte("a fox"), Headers: []record.Header{{Key: "h"}}},
		{Timestamp: 8000, Headers: []record.Header{{Key: "h", Value: []byte{}}, {Key: "red", Value: []byte("1")}}},
		{Timestamp: -1, Key: []byte{0xff}, Value: []byte("red")},
	}
	for terms, want := range map[string]string{
		"": "0123", "key=a": "0", "key=": "1", "key=red": "", "key_base64=/w==": "3",
		"header=h": "012", "header=h=1": "0", "header=h=": "2", "header=h=x=y": "0", "header=h header=red=1": "2",
		"contains=red": "03", "contains=red contains=fox": "0", "contains=Fox": "", "contains=fox key=": "1",
		"from=-2s": "02", "to=-2s": "13", "from=-5s to=-1s": "12",
	} {
		q, err := queryOf(terms)
		for _, codec := range []record.Codec{record.None, record.Snappy} {
			got := ""
			for r, readErr := range q.Matches(record.Build(record.BuildOptions{Codec: codec}, records...)) {
				got, err = fmt.Sprint(got, r.Offset), errors.Join(err, readErr)
			}
			if got != want || err != nil {
				t.Errorf("%q in %v passes %q (%v), want %q", terms, codec, got, err, want)
			}
		}
	}
}

func TestBadTermsAreRefused(t *testing.T) {
	for _, terms := range []string{
		"colour=red", "partition=-1", "partition=2147483648", "last=0", "limit=-1", "limit=1e3", "from=yesterday", "to=-5", "key=a key=b",
		"key_base64=%", "key=" + strings.Repeat("k", maxFilterBytes+1), strings.Repeat("header=h ", maxTerms+1), strings.Repeat("contains=c ", maxTerms+1),
	} {
		if _, err := queryOf(terms); err == nil {
			t.Errorf("%.40q is accepted", terms)
		}
	}
}
