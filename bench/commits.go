package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	offsetCommitVersion = 7
	// offsetFromEnd is the bytes of a request's last fields: the offset, its epoch and null metadata.
	offsetFromEnd = 8 + 4 + 2
)

// Commits has each connection commit rising offsets of one partition for a group of its own, one at
// a time, as a consumer's synchronous commit does. With the clock stopped, it then checks that each
// group has its last one. The result counts commits as records.
func Commits(ctx context.Context, load Load) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		committers := make([]*committer, load.Connections)
		for i := range committers {
			c := &committer{group: fmt.Sprint(t.name, "-", i), topic: t.name, partition: int32(i % load.Partitions)}
			addr, err := t.groupCoordinator(ctx, c.group)
			if err != nil {
				return Result{}, err
			}
			if c.conn, err = dial(ctx, addr); err != nil {
				return Result{}, err
			}
			c.encode()
			committers[i] = c
		}
		result, err := measureCalls(t, committers, (*committer).commit)
		if err != nil {
			return Result{}, err
		}
		for _, c := range committers {
			fetched, err := t.admin.FetchOffsets(ctx, c.group)
			if err := errors.Join(err, fetched.Error()); err != nil {
				return Result{}, fmt.Errorf("fetch offsets: %w", err)
			}
			if got, _ := fetched.Lookup(c.topic, c.partition); got.At != c.offset {
				return Result{}, fmt.Errorf("group %q has offset %d, but committed %d last", c.group, got.At, c.offset)
			}
		}
		return result, nil
	})
}

type committer struct {
	conn         *conn
	group, topic string
	partition    int32
	offset       int64 // the last one sent

	request  request
	response kmsg.OffsetCommitResponse
}

func (c *committer) encode() {
	c.response.Version = offsetCommitVersion
	c.request = formatter.AppendRequest(nil, &kmsg.OffsetCommitRequest{
		Version: offsetCommitVersion, Group: c.group, Generation: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: c.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: c.partition, LeaderEpoch: -1}},
		}},
	}, 0)
}

func (c *committer) commit() error {
	c.offset++
	binary.BigEndian.PutUint64(c.request[len(c.request)-offsetFromEnd:], uint64(c.offset))
	resp := &c.response
	if err := c.conn.ask(c.request, resp); err != nil {
		return err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return errors.New("an answer to OffsetCommit does not list the one partition of its request")
	}
	if err := kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode); err != nil {
		return fmt.Errorf("commit an offset: %w", err)
	}
	return nil
}
