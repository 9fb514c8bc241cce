package broker

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/engine"
)

// txnOffsetCommit answers TxnOffsetCommit v0-6. From v5 on it also adds the group to the transaction.
func (b *Broker) txnOffsetCommit(r *request, req *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	return b.groups.CommitOffsetsInTransaction(r.ctx, req, func(partition int32) (engine.Guard, error) {
		guard, err := b.verifyTransaction(r.ctx, req.TransactionalID, req.ProducerID, req.ProducerEpoch, controller.OffsetsTopic, partition, req.Version >= 5)
		return guard, txnCommitError(err, req.Version)
	})
}

// txnCommitError puts a failed verification in terms that a client expects from its group's coordinator.
func txnCommitError(err error, version int16) error {
	switch {
	case errors.Is(err, kerr.TransactionAbortable) && version < 4:
		return kerr.InvalidTxnState
	case errors.Is(err, kerr.NotLeaderForPartition), errors.Is(err, kerr.KafkaStorageError):
		return kerr.NotCoordinator
	case errors.Is(err, kerr.ConcurrentTransactions), errors.Is(err, kerr.CoordinatorLoadInProgress):
		return kerr.CoordinatorLoadInProgress // the client tries again without looking for its coordinator
	case kerr.IsRetriable(err):
		return kerr.CoordinatorNotAvailable
	}
	return err
}
