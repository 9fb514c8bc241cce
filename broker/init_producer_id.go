package broker

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/txn"
)

// initProducerID answers InitProducerId v0-5. An idempotent producer always gets a new id at epoch 0,
// also when it names the one that it had.
//
// Unlike Kafka, it waits for the abort of a transaction that the id has open.
func (b *Broker) initProducerID(r *request, req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	resp := req.ResponseKind().(*kmsg.InitProducerIDResponse)
	resp.ProducerID, resp.ProducerEpoch = -1, -1
	switch id := req.TransactionalID; {
	case (req.ProducerID == -1) != (req.ProducerEpoch == -1), id != nil && *id == "":
		resp.ErrorCode = kerr.InvalidRequest.Code
	case id != nil:
		p, err := b.transactions.Init(r.ctx, *id, req.TransactionTimeoutMillis, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch})
		resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = fencingCode(err, req.Version >= 4), p.ID, p.Epoch
	default:
		if id, err := b.takeProducerID(r.ctx); err != nil {
			resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code // the code on which every client asks again
		} else {
			resp.ProducerID, resp.ProducerEpoch = id, 0
		}
	}
	return resp
}

// producerIDs hands out the ids of this broker's current block. What is left of it at a restart is
// never used. The zero value is ready.
type producerIDs struct {
	mu   sync.Mutex // held while a block is fetched, so that a burst of producers fetches one
	left controller.ProducerIDBlock
}

func (b *Broker) takeProducerID(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	p := &b.producerIDs
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.left.First == p.left.End {
		block, err := b.member.AllocateProducerIDs(ctx)
		if err != nil {
			return 0, err
		}
		p.left = block
	}
	p.left.First++
	return p.left.First - 1, nil
}

// prefetchProducerIDs gets a first block, so that new producers can start while ZooKeeper is down.
func (b *Broker) prefetchProducerIDs() {
	_, _ = b.takeProducerID(b.ctx) // on failure, the first producer asks again
}
