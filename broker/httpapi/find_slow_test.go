package httpapi

import (
	"context"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/wire/record"
)

// oneLargeRecord is a user whose every search finds a record that takes many writes.
type oneLargeRecord struct{ User }

func (u oneLargeRecord) Searcher() find.Cluster { return u }

func (oneLargeRecord) Leaders(context.Context, string) ([]int32, error) { return []int32{1}, nil }

func (oneLargeRecord) Ask(context.Context, int32, *find.Request) (*find.Response, error) {
	return &find.Response{Parts: []find.Part{{Records: []record.Record{{Value: make([]byte, find.PageBytes)}}}}}, nil
}

// slowClient takes each write just in time.
type slowClient struct {
	*httptest.ResponseRecorder
	deadline time.Time
}

func (c *slowClient) SetWriteDeadline(t time.Time) error {
	c.deadline = t
	return nil
}

func (c *slowClient) Write(p []byte) (int, error) {
	if <-time.After(min(clientTimeout-time.Second, time.Until(c.deadline))); !time.Now().Before(c.deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	return len(p), nil
}

func TestASlowClientCannotHoldASearchPastItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		searches()(&slowClient{ResponseRecorder: httptest.NewRecorder()}, httptest.NewRequestWithContext(t.Context(), "GET", "/api/find?topic=t", nil), oneLargeRecord{})
		if took := time.Since(start); took != searchTime+clientTimeout {
			t.Errorf("the search held its place for %v", took)
		}
	})
}
