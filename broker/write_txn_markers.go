package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/txn"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// markerTimeout is how long one request's markers wait for the followers.
	markerTimeout = 5 * time.Second
	// maxMarkersAtOnce bounds those of one request that wait for a commit together.
	maxMarkersAtOnce = 1024
)

// writeTxnMarkers answers WriteTxnMarkers v0-2, which comes from a coordinator or from an
// operator who aborts a transaction, once the markers have committed.
//
// Unlike Kafka, it does not store a marker that raises the epoch a second time.
func (b *Broker) writeTxnMarkers(r *request, req *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	ctx, cancel := context.WithTimeout(r.ctx, markerTimeout)
	defer cancel()
	var writes errgroup.Group
	writes.SetLimit(maxMarkersAtOnce)
	resp := req.ResponseKind().(*kmsg.WriteTxnMarkersResponse)
	var last func() error // runs on this goroutine, and is often the only one
	for _, m := range req.Markers {
		marker := record.Marker{ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, Commit: m.Committed, CoordinatorEpoch: m.CoordinatorEpoch}
		out := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		for _, t := range m.Topics {
			results := make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(t.Partitions))
			for i, index := range t.Partitions {
				if last != nil {
					writes.Go(last)
				}
				last = func() error {
					err := b.mark(ctx, txn.Partition{Topic: t.Topic, Index: index}, marker, txn.Protocol(m.TransactionVersion))
					results[i].Partition, results[i].ErrorCode = index, errorCode(err)
					return nil
				}
			}
			out.Topics = append(out.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic, Partitions: results})
		}
		resp.Markers = append(resp.Markers, out)
	}
	if last != nil {
		_ = last()
	}
	_ = writes.Wait() // each has its own result
	return resp
}

// mark ends a transaction in one partition.
func (b *Broker) mark(ctx context.Context, name txn.Partition, m record.Marker, protocol txn.Protocol) error {
	partition, err := b.topicNamed(name.Topic).partition(name.Index)
	switch {
	case err != nil:
		return err
	case m.ProducerID < 0 || m.ProducerEpoch < 0:
		return kerr.InvalidRequest
	case protocol < txn.RaisesEpoch:
		return b.appendMarker(ctx, name, partition, m)
	}
	// The next transaction has this marker's epoch, and can open once one copy of it has been
	// answered. So copies share one write, and a later one finds the epoch raised and writes nothing.
	_, err, _ = b.transactions.marking.Do(fmt.Sprint(name, m.ProducerID, m.ProducerEpoch), func() (any, error) {
		before, _, err := partition.Tail()
		if err != nil {
			return nil, err
		}
		if partition.HasSeen(m.ProducerID, m.ProducerEpoch) {
			return nil, confirmMarker(ctx, partition, m, before.LeaderEpoch)
		}
		return nil, b.appendMarker(ctx, name, partition, m)
	})
	return err
}

// confirmMarker waits for the commit of a marker that the log has, unless its producer has gone on.
// The replica must have led since the epoch in which the marker was seen, or it may have been cut.
func confirmMarker(ctx context.Context, partition *replication.Partition, m record.Marker, seenIn int32) error {
	if _, open, err := partition.Guard(m.ProducerID, m.ProducerEpoch); err != nil || open {
		return cmp.Or(err, error(kerr.InvalidProducerEpoch))
	}
	tail, _, err := partition.Tail()
	if err != nil {
		return err
	}
	tail.LeaderEpoch = seenIn
	return partition.Wait(ctx, tail)
}

func (b *Broker) appendMarker(ctx context.Context, name txn.Partition, partition *replication.Partition, m record.Marker) error {
	switch name.Topic {
	case controller.TransactionsTopic:
		return nil // no transaction can write there, and only its coordinator may append
	case controller.OffsetsTopic:
		err := b.groups.WriteMarker(ctx, name.Index, m)
		if errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.CoordinatorLoadInProgress) {
			return replication.ErrNotLeader
		}
		return err
	}
	commit, err := partition.Write(engine.Entry{Batch: m.Batch(time.Now().UnixMilli())}, engine.NoEpoch)
	if err != nil {
		return err
	}
	return partition.Wait(ctx, commit)
}
