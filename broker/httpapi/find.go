package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// maxSearches leaves most connections to the probes and the console. It bounds memory too: each
	// search has a fixed part, so that one whose client is slow takes none from the others.
	maxSearches = MaxConnections / 4
	maxFound    = 10_000
	searchTime  = time.Minute
)

// searches serves /api/find: a line of JSON for each record as it is found, then one that says how the search ended.
func searches() func(http.ResponseWriter, *http.Request, User) {
	places := make(chan struct{}, maxSearches)
	return func(w http.ResponseWriter, r *http.Request, user User) {
		out := lines{w: w, until: time.Now().Add(searchTime + clientTimeout)}
		w.Header().Set("Content-Type", "application/x-ndjson")
		q, err := parseQuery(r.URL.RawQuery)
		if err != nil {
			out.fail(http.StatusBadRequest, err)
			return
		}
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
			out.search(r.Context(), user.Searcher(), q)
		default:
			out.fail(http.StatusTooManyRequests, fmt.Errorf("this port is serving %d searches already: try again soon", maxSearches))
		}
	}
}

func parseQuery(raw string) (find.Query, error) {
	params, err := url.ParseQuery(raw)
	q := find.NewQuery(params.Get("topic"))
	if err != nil {
		return q, err
	} else if q.Topic == "" {
		return q, errors.New("name a topic with topic=NAME")
	}
	params.Del("topic")
	for name, values := range params {
		for _, value := range values {
			if err := q.Set(name, value, time.Now().UTC()); err != nil {
				return q, fmt.Errorf("%.40s: %w", name, err)
			}
		}
	}
	if q.Limit < 1 || q.Limit > maxFound {
		return q, fmt.Errorf("limit: it must be from 1 to %d here; weir find takes any", maxFound)
	}
	return q, nil
}

// lines is a search's answer. Its status is that of a failure only if no record has come before.
type lines struct {
	w     http.ResponseWriter
	until time.Time // when even a client that keeps reading is cut off
	begun bool
}

func (l *lines) search(ctx context.Context, cluster find.Cluster, q find.Query) {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	summary, err := find.Run(ctx, cluster, q, clientTimeout, func(partition int32, records []record.Record) error {
		return find.WriteJSON(l, q.Topic, partition, records)
	})
	switch {
	case err == nil, ctx.Err() != nil:
		_ = l.send(http.StatusOK, fmt.Appendf(nil, `{"done":true,"scanned":%d,"truncated":%t}`+"\n", summary.Scanned, summary.Truncated || err != nil))
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		l.fail(http.StatusForbidden, fmt.Errorf("the ACLs do not let you read topic %q", q.Topic))
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		l.fail(http.StatusNotFound, fmt.Errorf("topic %q does not exist", q.Topic))
	case errors.Is(err, kerr.InvalidRequest):
		l.fail(http.StatusBadRequest, err)
	default:
		l.fail(http.StatusServiceUnavailable, err)
	}
}

func (l *lines) Write(text []byte) (int, error) { return len(text), l.send(http.StatusOK, text) }

func (l *lines) fail(status int, err error) {
	text, _ := json.Marshal(map[string]string{"error": err.Error()}) // a string always can be
	_ = l.send(status, append(text, '\n'))                           // a client that has left needs no answer
}

// send gives the client its time anew, since a search may outlast the server's bound on a whole answer.
func (l *lines) send(status int, text []byte) error {
	control := http.NewResponseController(l.w)
	err := control.SetWriteDeadline(time.Now().Add(min(clientTimeout, time.Until(l.until))))
	if !l.begun {
		l.w.WriteHeader(status)
		l.begun = true
	}
	_, writeErr := l.w.Write(text)
	return errors.Join(err, writeErr, control.Flush())
}
