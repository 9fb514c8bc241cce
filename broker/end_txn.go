package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/txn"
)

// endTxn answers EndTxn v0-5 once the decision has committed. With v5 the epoch rises.
func (b *Broker) endTxn(r *request, req *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	producer := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	next, err := b.transactions.End(r.ctx, req.TransactionalID, producer, req.Commit, protocolOf(req.Version >= 5))
	resp := req.ResponseKind().(*kmsg.EndTxnResponse)
	resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = fencingCode(err, req.Version >= 2), next.ID, next.Epoch
	return resp
}
