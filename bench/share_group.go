package bench

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// shareWorkers makes a share group with the topic's name, and a member for each connection.
func (t *topic) shareWorkers(ctx context.Context, maxRecords int32) (workers []*shareWorker, _ error) {
	topics, topicErr := t.admin.ListTopics(ctx, t.name)
	lanes, err := t.connect(ctx, t.load.Connections)
	if err := errors.Join(topicErr, err, t.shareFromStart(ctx)); err != nil {
		return nil, err
	}
	// Kafka reads as many bytes as it may, however few records it gives out.
	maxBytes := int32(len(t.payload.batch)) * (1 + maxRecords/int32(t.payload.count()))
	for i, l := range lanes {
		member, err := t.joinShare(ctx, i == 0)
		if err != nil {
			return nil, err
		}
		topic := kmsg.ShareFetchRequestTopic{TopicID: topics[t.name].ID}
		for _, index := range l.partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: index})
		}
		workers = append(workers, &shareWorker{
			lane: l, payload: t.payload, response: kmsg.ShareFetchResponse{Version: shareVersion},
			request: kmsg.ShareFetchRequest{
				Version: shareVersion, GroupID: &t.name, MemberID: &member, Topics: []kmsg.ShareFetchRequestTopic{topic},
				MaxWaitMillis: shareWaitMs, MinBytes: 1, MaxBytes: maxBytes, MaxRecords: maxRecords, BatchSize: maxRecords,
			},
		})
	}
	return workers, nil
}

func (t *topic) shareFromStart(ctx context.Context) error {
	req := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: t.name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}
	resp, err := req.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	for _, r := range resp.Resources {
		err = errors.Join(err, kerr.ErrorForCode(r.ErrorCode))
	}
	return err
}

// joinShare adds a member. The first waits for all partitions, which Kafka assigns once it has made their state.
func (t *topic) joinShare(ctx context.Context, first bool) (member string, _ error) {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // it cannot fail
	req := kmsg.ShareGroupHeartbeatRequest{GroupID: t.name, MemberID: base64.RawURLEncoding.EncodeToString(id), SubscribedTopicNames: []string{t.name}}
	return req.MemberID, await(ctx, "a place in the share group", func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, t.client)
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(resp.ErrorCode); err != nil || !first {
			return err
		}
		req.MemberEpoch = resp.MemberEpoch
		if a := resp.Assignment; a == nil || len(a.TopicPartitions) == 0 || len(a.TopicPartitions[0].Partitions) < t.load.Partitions {
			return errors.New("not all partitions are assigned")
		}
		return nil
	})
}
