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
	// A request ends with its partitions. Each is an index, an offset, an epoch and null metadata.
	commitIndexBytes, commitEntryBytes = 4, 4 + 8 + 4 + 2
)

// Commits has each connection commit rising offsets of load.PartitionsPerRequest partitions for a
// group of its own, one request at a time, as a consumer's synchronous commit does. With the clock
// stopped, it then checks that each group has its last ones. The result counts requests as records.
func Commits(ctx context.Context, load Load) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		committers := make([]*committer, load.Connections)
		for i := range committers {
			c := t.newCommitter(i)
			addr, err := t.groupCoordinator(ctx, c.group)
			if err != nil {
				return Result{}, err
			}
			if c.conn, err = t.load.dial(ctx, addr); err != nil {
				return Result{}, err
			}
			committers[i] = c
		}
		result, err := t.measureCalls(func(m *meter) error { return callInTurn(m, committers) })
		if err != nil {
			return Result{}, err
		}
		for _, c := range committers {
			fetched, err := t.admin.FetchOffsets(ctx, c.group)
			if err := errors.Join(err, fetched.Error()); err != nil {
				return Result{}, fmt.Errorf("fetch offsets: %w", err)
			}
			for _, p := range c.partitions {
				if got, _ := fetched.Lookup(t.name, p.Partition); got.At != c.offset {
					return Result{}, fmt.Errorf("group %q has offset %d, but committed %d last", c.group, got.At, c.offset)
				}
			}
		}
		return result, nil
	})
}

type committer struct {
	conn       *conn
	group      string
	partitions []kmsg.OffsetCommitRequestTopicPartition
	offset     int64 // the last one sent

	request  request
	response kmsg.OffsetCommitResponse
}

func (t *topic) newCommitter(number int) *committer {
	c := &committer{group: fmt.Sprint(t.name, "-", number)}
	for i := range min(t.load.PartitionsPerRequest, t.load.Partitions) {
		c.partitions = append(c.partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32((number + i) % t.load.Partitions), LeaderEpoch: -1})
	}
	c.response.Version = offsetCommitVersion
	c.request = formatter.AppendRequest(nil, &kmsg.OffsetCommitRequest{
		Version: offsetCommitVersion, Group: c.group, Generation: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: t.name, Partitions: c.partitions}},
	}, 0)
	return c
}

func (c *committer) ask() error {
	c.offset++
	for i := range c.partitions {
		binary.BigEndian.PutUint64(c.request[len(c.request)-(i+1)*commitEntryBytes+commitIndexBytes:], uint64(c.offset))
	}
	c.conn.queue(c.request)
	return c.conn.flush()
}

func (c *committer) hear() error {
	if err := c.conn.receive(&c.response); err != nil {
		return err
	}
	if topics := c.response.Topics; len(topics) != 1 || len(topics[0].Partitions) != len(c.partitions) {
		return errors.New("an answer to OffsetCommit does not list the partitions of its request")
	}
	for _, p := range c.response.Topics[0].Partitions {
		if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
			return fmt.Errorf("commit an offset: %w", err)
		}
	}
	return nil
}
