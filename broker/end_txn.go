package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/txn"
)

// endTxn answers EndTxn v0-5 once the decision has committed. With v5 the epoch rises.
func (b *Broker) endTxn(c *call, req *kmsg.EndTxnRequest) bool {
	producer := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	return b.transactions.End(c.Caller, req.TransactionalID, producer, req.Commit, protocolOf(req.Version >= 5), func(next txn.Producer, err error) {
		c.answer(&kmsg.EndTxnResponse{Version: req.Version, ErrorCode: fencingCode(err, req.Version >= 2), ProducerID: next.ID, ProducerEpoch: next.Epoch})
	})
}
