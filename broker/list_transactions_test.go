package broker_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTxnList(t *testing.T) {
	tp := transactionalTopic(t, 1)
	idle, busy := newTransactor(tp), newTransactor(tp)
	busy.add(0)
	wantStates := func(req kmsg.ListTransactionsRequest, want ...string) *kmsg.ListTransactionsResponse {
		t.Helper()
		resp := call[*kmsg.ListTransactionsResponse](tp.client, &req)
		var got []string
		for _, listed := range resp.TransactionStates {
			x := map[string]transactor{idle.txnID: idle, busy.txnID: busy}[listed.TransactionalID]
			wantEqual(t, "producer id", listed.ProducerID, x.producerID)
			got = append(got, listed.TransactionState)
		}
		slices.Sort(got)
		wantEqual(t, fmt.Sprintf("%+v", req), fmt.Sprint(got), fmt.Sprint(want))
		return resp
	}
	type filters = kmsg.ListTransactionsRequest
	wantStates(filters{}, "Empty", "Ongoing")
	wantStates(filters{ProducerIDFilters: []int64{idle.producerID}}, "Empty")
	wantStates(filters{StateFilters: []string{"empty"}})
	resp := wantStates(filters{StateFilters: []string{"Ongoing", "Dead", "Odd"}}, "Ongoing")
	wantEqual(t, "unknown states", fmt.Sprint(resp.UnknownStateFilters), "[Odd]")
	wantStates(filters{Version: 1, DurationFilterMillis: 3600000}, "Empty") // it has no start, which Kafka takes for 1970

	for pattern, want := range map[string][]string{"": {"Empty", "Ongoing"}, "txn-|txn-.*": {"Empty", "Ongoing"}, "txn-": nil, busy.txnID: {"Ongoing"}} {
		wantStates(filters{Version: 2, DurationFilterMillis: -1, TransactionalIDPattern: &pattern}, want...)
	}
	resp = wantStates(filters{Version: 2, DurationFilterMillis: -1, TransactionalIDPattern: new("(")})
	idle.want("a bad pattern", resp.ErrorCode, kerr.InvalidRegularExpression)
}
