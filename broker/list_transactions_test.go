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
	wantListed := func(req kmsg.ListTransactionsRequest, want ...string) *kmsg.ListTransactionsResponse {
		t.Helper()
		resp := call[*kmsg.ListTransactionsResponse](tp.client, &req)
		var got []string
		for _, listed := range resp.TransactionStates {
			if x, ours := map[string]transactor{idle.txnID: idle, busy.txnID: busy}[listed.TransactionalID]; ours {
				wantEqual(t, "producer id", listed.ProducerID, x.producerID)
				got = append(got, listed.TransactionState)
			}
		}
		slices.Sort(got)
		wantEqual(t, fmt.Sprintf("%+v", req), fmt.Sprint(got), fmt.Sprint(want))
		return resp
	}
	type filters = kmsg.ListTransactionsRequest
	wantListed(filters{}, "Empty", "Ongoing")
	wantListed(filters{ProducerIDFilters: []int64{idle.producerID}}, "Empty")
	wantListed(filters{StateFilters: []string{"empty"}})
	resp := wantListed(filters{StateFilters: []string{"Ongoing", "Dead", "Odd"}}, "Ongoing")
	wantEqual(t, "unknown states", fmt.Sprint(resp.UnknownStateFilters), "[Odd]")
	wantListed(filters{Version: 1, DurationFilterMillis: 3600000}, "Empty") // it has no start, which Kafka takes for 1970

	for pattern, want := range map[string][]string{"": {"Empty", "Ongoing"}, "txn-|txn-.*": {"Empty", "Ongoing"}, "txn-": nil, busy.txnID: {"Ongoing"}} {
		wantListed(filters{Version: 2, DurationFilterMillis: -1, TransactionalIDPattern: &pattern}, want...)
	}
	resp = wantListed(filters{Version: 2, DurationFilterMillis: -1, TransactionalIDPattern: new("(")})
	idle.want("a bad pattern", resp.ErrorCode, kerr.InvalidRegularExpression)
}
