package find

import (
	"bytes"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

// Bounds on a filter, and so on what one record can cost.
const (
	maxTerms       = 16
	maxFilterBytes = 32 << 10
)

// A Filter passes the records that meet all of its terms.
type Filter struct {
	Key      []byte          // nil for any
	Headers  []record.Header // one with a nil Value asks only for the name
	Contains [][]byte        // in the value
	// The timestamp is below BeforeMs, and not below SinceMs if that is positive.
	SinceMs, BeforeMs int64
}

func (f *Filter) check() error {
	size := len(f.Key)
	for _, h := range f.Headers {
		size += len(h.Key) + len(h.Value)
	}
	for _, text := range f.Contains {
		size += len(text)
	}
	if size > maxFilterBytes || len(f.Headers) > maxTerms || len(f.Contains) > maxTerms {
		return refusal.New(kerr.InvalidRequest, "a search takes up to %d headers and %d texts, and %d bytes in all", maxTerms, maxTerms, maxFilterBytes)
	}
	return nil
}

// Matches yields the records of a whole batch that pass, as Batch.Records does.
func (f *Filter) Matches(b record.Batch) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		if f.Key != nil && lacksKey(b, f.Key) {
			return
		}
		for r, err := range b.Records() {
			if (err != nil || f.passes(&r)) && !yield(r, err) {
				return
			}
		}
	}
}

// lacksKey is much faster than to parse the records.
func lacksKey(b record.Batch, key []byte) bool {
	found := false
	err := b.EachKey(func(other []byte) { found = found || bytes.Equal(other, key) })
	return err == nil && !found
}

func (f *Filter) passes(r *record.Record) bool {
	if f.Key != nil && !same(r.Key, f.Key) || r.Timestamp >= f.BeforeMs || f.SinceMs > 0 && r.Timestamp < f.SinceMs {
		return false
	}
	for _, want := range f.Headers {
		if !slices.ContainsFunc(r.Headers, func(h record.Header) bool {
			return h.Key == want.Key && (want.Value == nil || same(h.Value, want.Value))
		}) {
			return false
		}
	}
	return !slices.ContainsFunc(f.Contains, func(text []byte) bool { return !bytes.Contains(r.Value, text) })
}

// same keeps null apart from empty.
func same(field, want []byte) bool { return field != nil && bytes.Equal(field, want) }
