package broker

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxIDPatternBytes bounds the work that a pattern can ask for.
const maxIDPatternBytes = 4096

// listTransactions answers ListTransactions v0-2, about the ids that this broker coordinates.
func (b *Broker) listTransactions(r *request, req *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	resp := req.ResponseKind().(*kmsg.ListTransactionsResponse)
	matches, err := idMatcher(req.TransactionalIDPattern)
	if err != nil {
		resp.ErrorCode = errorCode(err)
		return resp
	}
	all, err := b.transactions.List(r.ctx)
	if err != nil {
		resp.ErrorCode = errorCode(err)
		return resp
	}

	states, producers := setOf(req.StateFilters), setOf(req.ProducerIDFilters)
	for _, state := range slices.Sorted(maps.Keys(states)) {
		if !slices.Contains(kmsg.TransactionStateStrings(), state) {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, state)
		}
	}
	nowMs := time.Now().UnixMilli()
	for _, id := range slices.Sorted(maps.Keys(all)) {
		switch t := all[id]; {
		case len(states) > 0 && !states[t.State.String()], len(producers) > 0 && !producers[t.ID]:
		case req.Version >= 1 && req.DurationFilterMillis >= 0 && nowMs-t.StartMs <= req.DurationFilterMillis:
		case matches(id):
			resp.TransactionStates = append(resp.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
				TransactionalID: id, ProducerID: t.ID, TransactionState: t.State.String(),
			})
		}
	}
	return resp
}

// idMatcher returns the test of whether a pattern matches the whole of an id. No pattern matches all.
func idMatcher(pattern *string) (func(string) bool, error) {
	if pattern == nil || *pattern == "" {
		return func(string) bool { return true }, nil
	}
	if len(*pattern) > maxIDPatternBytes {
		return nil, kerr.InvalidRegularExpression
	}
	re, err := regexp.Compile(*pattern)
	if err != nil {
		return nil, kerr.InvalidRegularExpression
	}
	re.Longest()
	return func(id string) bool { return re.FindString(id) == id }, nil
}

func setOf[T comparable](items []T) map[T]bool {
	set := map[T]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}
