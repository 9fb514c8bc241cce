package broker

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/singleflight"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/coord/txn"
)

// transactions is the broker's transaction coordinator, and the txn.Cluster that it sees.
type transactions struct {
	*txn.Coordinator
	broker *Broker
	// image is the one that the coordinator follows, which is ahead of the one that is served.
	image   atomic.Pointer[meta.Image]
	marking singleflight.Group
}

func (b *Broker) startTransactions() {
	t := &b.transactions
	t.broker, t.Coordinator = b, txn.New(&b.settings.Transactions, t, b.log.With("topic", controller.TransactionsTopic))
	b.onClose(func() error {
		t.Close()
		return nil
	})
}

func (b *Broker) followTransactions(im *meta.Image) {
	b.transactions.image.Store(im)
	b.transactions.Follow(b.internalReplicas(im, controller.TransactionsTopic))
}

// NewProducerID implements txn.Cluster.
func (t *transactions) NewProducerID(ctx context.Context) (int64, error) {
	return t.broker.takeProducerID(ctx)
}

// Leader implements txn.Cluster.
func (t *transactions) Leader(p txn.Partition) (broker int32, exists bool) {
	topic := t.image.Load().Topic(p.Topic)
	if topic == nil || p.Index < 0 || int(p.Index) >= len(topic.Partitions) {
		return meta.NoLeader, false
	}
	return topic.Partitions[p.Index].Leader, true
}

// WriteMarkers implements txn.Cluster.
func (t *transactions) WriteMarkers(ctx context.Context, broker int32, req *kmsg.WriteTxnMarkersRequest) (*kmsg.WriteTxnMarkersResponse, error) {
	return askBroker(ctx, t.broker, broker, req, t.broker.writeTxnMarkers)
}

// fencingCode is errorCode for a client that may be too old to know PRODUCER_FENCED.
func fencingCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return errorCode(err)
}
