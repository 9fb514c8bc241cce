package find

import (
	"context"
	"slices"
	"testing"

	"github.com/weir-mq/weir/wire/record"
)

// A compacted partition has ten offsets, of which a page covers three. From some request on, only its newest match is left.
type compacted struct {
	matches      []int64
	requestsLeft int
}

func (*compacted) Leaders(context.Context, string) ([]int32, error) { return []int32{1}, nil }

func (c *compacted) Ask(_ context.Context, _ int32, req *Request) (*Response, error) {
	if c.requestsLeft--; c.requestsLeft == 0 {
		c.matches = newest(c.matches, 1)
	}
	part := Part{Cursor: req.Cursors[0]}
	part.To = min(part.To, 10)
	for n := 0; n < 3 && part.From < part.To; n, part.From = n+1, part.From+1 {
		switch {
		case !slices.Contains(c.matches, part.From):
		case part.Counts:
			part.Count++
		default:
			part.Records = append(part.Records, record.Record{Offset: part.From})
		}
	}
	return &Response{Parts: []Part{part}}, nil
}

func newest(offsets []int64, n int) []int64 { return offsets[max(len(offsets)-n, 0):] }

func TestLastFindsTheNewestThoughOlderMatchesGoMeanwhile(t *testing.T) {
	for set := range 1 << 10 {
		var matches []int64
		for offset := range int64(10) {
			if set>>offset&1 == 1 {
				matches = append(matches, offset)
			}
		}
		for _, last := range []int{1, 2, 5} {
			for at := range 8 { // 0 is never
				q, got := NewQuery("t"), []int64(nil)
				q.Last = int64(last)
				_, err := Run(t.Context(), &compacted{matches, at}, q, 0, func(_ int32, records []record.Record) error {
					for _, r := range records {
						got = append(got, r.Offset)
					}
					return nil
				})
				if err != nil || len(got) > last || !slices.Equal(newest(got, 1), newest(matches, 1)) || at == 0 && !slices.Equal(got, newest(matches, last)) {
					t.Fatalf("the last %d of %v, compacted at request %d: got %v and %v", last, matches, at, got, err)
				}
			}
		}
	}
}
