package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

func (a *access) needAsProducer(id string) error { return a.need(acl.Write, acl.TransactionalID, id) }

func (a *access) initProducerID(req *kmsg.InitProducerIDRequest) ruling {
	switch {
	case req.TransactionalID != nil:
		return refuseIf(a.needAsProducer(*req.TransactionalID), req)
	case a.authorizer.AllowsSome(a.Subject, acl.Topic, acl.Write):
		return ruling{}
	}
	return refuseIf(a.needOnCluster(acl.IdempotentWrite), req)
}

// addPartitionsToTxn adds none if it may not add all.
func (a *access) addPartitionsToTxn(req *kmsg.AddPartitionsToTxnRequest) ruling {
	if req.Version >= 4 {
		return refuseIf(a.needOnCluster(acl.ClusterAction), req)
	}
	if r := refuseIf(a.needAsProducer(req.TransactionalID), req); r.refusal != nil {
		return r
	}
	r := withhold(&req.Topics, "Topics", func(t kmsg.AddPartitionsToTxnRequestTopic) error { return a.need(acl.Write, acl.Topic, t.Topic) })
	if r.amend == nil {
		return r
	}
	rest := refuseIf(kerr.OperationNotAttempted, req)
	for _, t := range rest.refusal.(*kmsg.AddPartitionsToTxnResponse).Topics {
		topic := a.broker.image().Topic(t.Topic)
		for i := range t.Partitions {
			if p := &t.Partitions[i]; topic == nil || p.Partition < 0 || int(p.Partition) >= len(topic.Partitions) {
				p.ErrorCode = kerr.UnknownTopicOrPartition.Code
			}
		}
	}
	r.amend(rest.refusal)
	return rest
}

func (a *access) addOffsetsToTxn(req *kmsg.AddOffsetsToTxnRequest) ruling {
	return refuseIf(cmp.Or(a.needAsProducer(req.TransactionalID), a.need(acl.Read, acl.Group, req.Group)), req)
}

func (a *access) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest) ruling {
	if err := cmp.Or(a.needAsProducer(req.TransactionalID), a.need(acl.Read, acl.Group, req.Group)); err != nil {
		return refuseIf(err, req)
	}
	return withhold(&req.Topics, "Topics", func(t kmsg.TxnOffsetCommitRequestTopic) error {
		return a.needOnTopic(acl.Read, t.Topic, t.TopicID, req.Version >= 6)
	})
}

func (a *access) endTxn(req *kmsg.EndTxnRequest) ruling {
	return refuseIf(a.needAsProducer(req.TransactionalID), req)
}

// writeTxnMarkers lets an administrator end a transaction that hangs, as Kafka does.
func (a *access) writeTxnMarkers(req *kmsg.WriteTxnMarkersRequest) ruling {
	if a.mayOnCluster(acl.Alter) {
		return ruling{}
	}
	return refuseIf(a.needOnCluster(acl.ClusterAction), req)
}

func (a *access) describeTransactions(req *kmsg.DescribeTransactionsRequest) ruling {
	r := withhold(&req.TransactionalIDs, "TransactionStates", func(id string) error { return a.need(acl.Describe, acl.TransactionalID, id) })
	return then(r, func(resp *kmsg.DescribeTransactionsResponse) {
		for i := range resp.TransactionStates {
			s := &resp.TransactionStates[i]
			s.Topics = slices.DeleteFunc(s.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
				return !a.may(acl.Describe, acl.Topic, t.Topic)
			})
		}
	})
}

func (a *access) listTransactions(*kmsg.ListTransactionsRequest) ruling {
	return then(ruling{}, func(resp *kmsg.ListTransactionsResponse) {
		resp.TransactionStates = slices.DeleteFunc(resp.TransactionStates, func(s kmsg.ListTransactionsResponseTransactionState) bool {
			return !a.may(acl.Describe, acl.TransactionalID, s.TransactionalID)
		})
	})
}
