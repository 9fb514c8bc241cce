package main

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/internal/pause"
)

const (
	maxRedriveBatch = 1000
	redriveRetry    = 250 * time.Millisecond
)

// parseLetter returns the record that a dead letter names, and false for what is not one.
func parseLetter(letter *kgo.Record) (group string, source partitionName, offset int64, ok bool) {
	headers := map[string]string{}
	for _, h := range letter.Headers {
		headers[h.Key] = string(h.Value)
	}
	partition, badPartition := strconv.ParseUint(headers[share.HeaderPartition], 10, 31)
	at, badOffset := strconv.ParseUint(headers[share.HeaderOffset], 10, 62)
	return headers[share.HeaderGroup], partitionName{headers[share.HeaderTopic], int32(partition)}, int64(at), badPartition == nil && badOffset == nil
}

// askLeader sends a redrive until it has an outcome, which its bookmark makes safe.
func askLeader(ctx context.Context, client *kgo.Client, of partitionName, req *kmsg.ShareAcknowledgeRequest) error {
	for {
		err := tryLeader(ctx, client, of, req)
		if refusal, refused := errors.AsType[*kerr.Error](err); err == nil || refused && (!refusal.Retriable || refusal == kerr.ThrottlingQuotaExceeded) {
			return err
		}
		if !pause.For(ctx, redriveRetry) {
			return err
		}
	}
}

func tryLeader(ctx context.Context, client *kgo.Client, of partitionName, req *kmsg.ShareAcknowledgeRequest) error {
	topics, err := kadm.NewClient(client).ListTopics(ctx, of.Topic)
	partition := topics[of.Topic].Partitions[of.Partition]
	if err = cmp.Or(err, topics[of.Topic].Err, partition.Err); err != nil {
		return err
	}
	resp, err := req.RequestWith(ctx, client.Broker(int(partition.Leader)))
	if err != nil {
		return err
	}
	code := resp.ErrorCode
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			code = cmp.Or(code, p.ErrorCode)
		}
	}
	return kerr.ErrorForCode(code)
}
