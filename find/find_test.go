package find

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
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

func FuzzMessagesReadBack(f *testing.F) {
	q, _ := queryOf("key= header=a header=b= contains=c from=-1s") // the test of filters vouches for these
	f.Add((&Request{Topic: "t", Filter: q.Filter, MaxRecords: 7, Largest: 8, Cursors: []Cursor{{1, 2, 3, true}}}).AppendTo(nil))
	f.Add((&Request{Cursors: make([]Cursor, MaxCursors+1)}).AppendTo(nil))
	f.Add((&Response{Needs: 9, TopicID: []byte("id"), Parts: []Part{{Count: 1, Records: []record.Record{{Key: []byte{}, Headers: q.Headers}}, Err: kerr.CorruptMessage}}}).AppendTo(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		var req, reqAgain Request
		if req.ReadFrom(data) == nil && (reqAgain.ReadFrom(req.AppendTo(nil)) != nil || !reflect.DeepEqual(req, reqAgain) || len(req.Cursors) > MaxCursors) {
			t.Errorf("%+v reads back as %+v", req, reqAgain)
		}
		var resp, respAgain Response
		if resp.ReadFrom(data) == nil && (respAgain.ReadFrom(resp.AppendTo(nil)) != nil || !reflect.DeepEqual(resp, respAgain)) {
			t.Errorf("%+v reads back as %+v", resp, respAgain)
		}
	})
}

// A scripted cluster has two partitions of three records. It gives one a page, unless fail has an error for it.
type scripted struct{ fail func(Cursor) error }

func (scripted) Leaders(context.Context, string) ([]int32, error) { return []int32{1, 2}, nil }

func (s scripted) Ask(_ context.Context, _ int32, req *Request) (*Response, error) {
	part := Part{Cursor: req.Cursors[0], Err: s.fail(req.Cursors[0])}
	if part.Err == nil {
		part.Records, part.From, part.To = []record.Record{{Offset: part.From}}, part.From+1, 3
	} else if refusal.Code(part.Err) == kerr.UnknownServerError.Code {
		return nil, part.Err
	}
	return &Response{Parts: []Part{part}}, nil
}

func TestRunWaitsOutFailuresForAsLongAsItsPatience(t *testing.T) {
	for _, c := range []struct {
		err     error
		lasts   time.Duration
		offsets []int64
		took    time.Duration
	}{
		{kerr.NotLeaderForPartition, 5 * time.Second, []int64{0, 1, 2}, 5 * time.Second},
		{errors.New("connection refused"), 5 * time.Second, []int64{0, 1, 2}, 5 * time.Second},
		{kerr.NotLeaderForPartition, time.Hour, []int64{0}, 10*time.Second + retryPause},
		{kerr.CorruptMessage, time.Hour, []int64{0}, 0},
		{kerr.TopicAuthorizationFailed, time.Hour, []int64{0}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, offsets := time.Now(), []int64(nil)
			_, err := Run(t.Context(), scripted{func(at Cursor) error {
				if at.Partition == 1 && at.From == 1 && time.Since(began) < c.lasts {
					return c.err
				}
				return nil
			}}, NewQuery("t"), 10*time.Second, func(partition int32, records []record.Record) error {
				if partition == 1 {
					offsets = append(offsets, records[0].Offset)
				}
				return nil
			})
			if !slices.Equal(offsets, c.offsets) || time.Since(began) != c.took || errors.Is(err, c.err) != (c.lasts == time.Hour) {
				t.Errorf("with %v for %v: got offsets %v and %v after %v", c.err, c.lasts, offsets, err, time.Since(began))
			}
		})
	}
}

func TestRunLooksForANewLeaderAfterAFailureThatOutlastsItsPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		summary, err := Run(t.Context(), scripted{func(at Cursor) error {
			if at.Partition == 1 && time.Since(began) == 0 {
				<-time.After(15 * time.Second)
				return context.DeadlineExceeded
			}
			return nil
		}}, NewQuery("t"), 10*time.Second, func(int32, []record.Record) error { return nil })
		if err != nil || summary.Found != 6 {
			t.Errorf("got %+v and %v", summary, err)
		}
	})
}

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

func TestCancelledRunAsksNoMore(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	summary, err := Run(ctx, scripted{func(Cursor) error { return nil }}, NewQuery("t"), time.Second, func(int32, []record.Record) error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) || summary.Found > 2 {
		t.Errorf("got %+v and %v", summary, err)
	}
}

// A wide cluster has a leader for each partition, and in each one record of a size. An answer takes a second.
type wide struct {
	size int32

	mu         sync.Mutex
	held, most int64 // the bytes that the answers on their way could have
}

func (*wide) Leaders(context.Context, string) (leaders []int32, _ error) {
	for id := range int32(100) {
		leaders = append(leaders, id)
	}
	return leaders, nil
}

func (w *wide) hold(bytes int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held += bytes
	w.most = max(w.most, w.held)
}

func (w *wide) Ask(_ context.Context, _ int32, req *Request) (*Response, error) {
	w.hold(PageBytes + int64(req.Largest))
	defer w.hold(-PageBytes - int64(req.Largest))
	if <-time.After(time.Second); req.Largest < w.size {
		return &Response{Needs: w.size}, nil
	}
	return &Response{Parts: []Part{{Records: make([]record.Record, 1)}}}, nil
}

func TestRunAsksForAsManyPagesAtOnceAsFitItsMemory(t *testing.T) {
	for _, size := range []int32{1, 10 << 20, MaxRecordBytes} {
		synctest.Test(t, func(t *testing.T) {
			cluster := &wide{size: size}
			summary, err := Run(t.Context(), cluster, NewQuery("t"), 0, func(int32, []record.Record) error { return nil })
			if err != nil || summary.Found != 100 || cluster.most > runBytes || cluster.most < runBytes/2 {
				t.Errorf("with records of %d bytes: got %+v and %v, and held %d bytes", size, summary, err, cluster.most)
			}
		})
	}
}
