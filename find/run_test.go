package find

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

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
