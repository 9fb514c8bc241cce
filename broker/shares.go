package broker

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/group"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire"
	"github.com/weir-mq/weir/wire/record"
)

func (b *Broker) startShares() {
	b.shares = share.New(b.settings, shareCluster{b}, b.log)
	b.onClose(func() error {
		b.shares.Close()
		return nil
	})
}

// shareCluster implements share.Cluster.
type shareCluster struct{ *Broker }

func (b shareCluster) Coordinator(ctx context.Context, name, key string) (int32, error) {
	topic, err := b.internalTopic(ctx, name)
	if err != nil {
		return meta.NoLeader, err
	}
	found, err := b.coordinatorOf(topic, key)
	if err != nil {
		return meta.NoLeader, err
	}
	return found.ID, nil
}

func (b shareCluster) Ask(ctx context.Context, broker int32, message []byte) ([]byte, error) {
	return b.askPeer(ctx, broker, peer.Share, message)
}

func (b shareCluster) CreateGroup(ctx context.Context, id string) error {
	err := b.groups.Maintain(ctx, id, group.Upkeep{Create: true, Work: func() error { return nil }})
	if errors.Is(err, kerr.NonEmptyGroup) {
		return nil
	}
	return err
}

func (b shareCluster) CreateTopic(name string, settings config.Values) error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for key, value := range settings {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	req := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: int32(adminTimeout.Milliseconds()), Topics: []kmsg.CreateTopicsRequestTopic{topic}}
	resp := req.ResponseKind().(*kmsg.CreateTopicsResponse)
	reply := b.administer(apiByKey[req.Key()], linkFormatter.AppendRequest(nil, req, 0)[4:], wire.Header{}, req)
	if err := wire.DecodeResponse(resp, reply); err != nil {
		return err
	}
	for _, t := range resp.Topics {
		if t.ErrorCode != 0 && t.ErrorCode != kerr.TopicAlreadyExists.Code {
			return kerr.ErrorForCode(t.ErrorCode)
		}
	}
	return nil
}

func (b shareCluster) Replica(p share.Partition) (*replication.Partition, error) {
	return b.findTopic("", p.Topic, true).partition(p.Index)
}

func (b shareCluster) Append(ctx context.Context, to share.Partition, batch record.Batch) error {
	partition, err := b.Replica(to)
	if err != nil {
		return err
	}
	if !partition.Settings().DeadLetters {
		return refusal.New(kerr.InvalidTopicException, "the topic %s does not have errors.deadletterqueue.group.enable=true", partition.Name().Topic)
	}
	in := incoming{req: &produceRequest{version: wire.MaxProduceVersion}, data: batch}
	a := appender{broker: b.Broker, mayBlock: true, now: time.Now()}
	if err := a.admit(&in, partition.Settings()); err != nil {
		return err
	}
	commit, err := partition.Write(engine.Entry{Batch: in.data}, engine.NoEpoch)
	if err != nil {
		return err
	}
	return partition.Wait(ctx, commit)
}

func (b shareCluster) FilesScarce() bool { return b.store.FilesScarce() }
