package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/txn"
)

// addOffsetsToTxn answers AddOffsetsToTxn v0-4, by adding the partition that holds the group's offsets.
func (b *Broker) addOffsetsToTxn(r *request, req *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	// Producers send this before they look for the group's coordinator, which creates the topic.
	topic, err := b.internalTopic(r.ctx, controller.OffsetsTopic)
	if err == nil {
		partition := txn.Partition{Topic: topic.Name, Index: machine.PartitionFor(req.Group, len(topic.Partitions))}
		producer := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
		err = b.transactions.Add(r.ctx, req.TransactionalID, producer, []txn.Partition{partition}, txn.KeepsEpoch)
	}
	resp := req.ResponseKind().(*kmsg.AddOffsetsToTxnResponse)
	resp.ErrorCode = fencingCode(err, req.Version >= 2)
	return resp
}
