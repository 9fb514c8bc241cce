package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestTxnDescribe(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 2))
	want := func(state string, epoch int16, topics int) int64 {
		t.Helper()
		d := x.describe()
		wantEqual(t, "description", fmt.Sprint(d.ErrorCode, d.State, d.ProducerID, d.ProducerEpoch, d.TimeoutMillis, len(d.Topics)),
			fmt.Sprint(0, state, x.producerID, epoch, 60000, topics))
		return d.StartTimestamp
	}
	wantEqual(t, "start", want("Empty", 0, 0), -1)
	x.write(newProduce, 0, "a", "b")
	started := want("Ongoing", 0, 1)
	wantRecent(t, "the start", started)
	x.wantPartitions(x.name, 0, 1)
	x.end(newEnd, true)
	wantEqual(t, "start", want("CompleteCommit", 1, 0), started)

	x.want("no id", x.named("").describe().ErrorCode, kerr.InvalidRequest)
	unknown := x.named("unknown").describe()
	x.want("an unknown id", unknown.ErrorCode, kerr.TransactionalIDNotFound)
	wantEqual(t, "its fields", fmt.Sprint(unknown.State, unknown.ProducerID, unknown.ProducerEpoch, unknown.StartTimestamp), "0 0 0")
}
