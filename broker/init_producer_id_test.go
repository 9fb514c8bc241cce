package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestInitProducerIDNeverRepeatsAnID(t *testing.T) {
	folder, seen := t.TempDir(), map[int64]bool{}
	for range 2 {
		b := start(t, "log.dirs="+folder)
		c := dial(t, b)
		req := kmsg.NewPtrInitProducerIDRequest()
		for i := range int16(1100) { // more than one block
			req.Version = i % (req.MaxVersion() + 1)
			resp := call[*kmsg.InitProducerIDResponse](c, req)
			if resp.ErrorCode != 0 || resp.ProducerID < 0 || resp.ProducerEpoch != 0 || seen[resp.ProducerID] {
				t.Errorf("got %+v", resp)
				break
			}
			seen[resp.ProducerID] = true
			req.ProducerID, req.ProducerEpoch = resp.ProducerID, resp.ProducerEpoch
		}
		must(t, b.Close())
	}
}

func TestInitProducerIDRefusals(t *testing.T) {
	c := dial(t, start(t))
	for req, want := range map[*kmsg.InitProducerIDRequest]*kerr.Error{
		{ProducerID: 5, ProducerEpoch: -1}:                                                              kerr.InvalidRequest,
		{ProducerID: -1, ProducerEpoch: 5}:                                                              kerr.InvalidRequest,
		{ProducerID: -1, ProducerEpoch: -1, TransactionalID: new("")}:                                   kerr.InvalidRequest,
		{ProducerID: -1, ProducerEpoch: -1, TransactionalID: new("tx"), TransactionTimeoutMillis: 1000}: kerr.NotCoordinator,
	} {
		req.Version = 4
		resp := call[*kmsg.InitProducerIDResponse](c, req)
		wantAnswer(t, req, resp.ErrorCode, want)
		if resp.ProducerID != -1 || resp.ProducerEpoch != -1 {
			t.Errorf("a refusal carries %+v", resp)
		}
	}
}
