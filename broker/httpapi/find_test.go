package httpapi

import (
	"bufio"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/wire/record"
)

// An endless cluster gives one record, and then waits until its search is cancelled.
type endless struct {
	User
	cancelled chan struct{}
}

func (e endless) Searcher() find.Cluster { return e }

func (endless) Leaders(context.Context, string) ([]int32, error) { return []int32{1}, nil }

func (e endless) Ask(ctx context.Context, _ int32, req *find.Request) (*find.Response, error) {
	if req.Cursors[0].From > 0 {
		<-ctx.Done()
		e.cancelled <- struct{}{}
		return nil, ctx.Err()
	}
	return &find.Response{Parts: []find.Part{{Cursor: find.Cursor{From: 1, To: 2}, Records: make([]record.Record, 1)}}}, nil
}

func TestSearchesStreamAreFewAndEndWithTheirClients(t *testing.T) {
	cluster, serve := endless{cancelled: make(chan struct{}, maxSearches)}, searches()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r, cluster) }))
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for i := range maxSearches + 1 {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"?topic=t", nil) // the address is the server's own
		resp, err := server.Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = resp.Body.Close() }()
		status, start := http.StatusOK, `{"topic":"t"`
		if i == maxSearches {
			status, start = http.StatusTooManyRequests, `{"error":`
		}
		if line, err := bufio.NewReader(resp.Body).ReadString('\n'); resp.StatusCode != status || !strings.HasPrefix(line, start) {
			t.Fatalf("search %d got %s, %q and %v", i, resp.Status, line, err)
		}
	}
	cancel()
	for range maxSearches {
		<-cluster.cancelled
	}
}
