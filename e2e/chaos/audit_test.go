//go:build e2e && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/wire/record"
)

// audit follows the last write. It reads every partition as a client, stops the brokers, and reads
// every replica's files.
func (tr *trial) audit(ctx context.Context) error {
	ends := map[Partition]int64{}
	if err := await(ctx, "no transaction is open", func(ctx context.Context) error { return tr.findEnds(ctx, ends) }); err != nil {
		return err
	}
	for p, end := range ends {
		if _, ours := tr.topics[p.Topic]; ours {
			if err := tr.readToEnd(ctx, p, end); err != nil {
				return err
			}
		}
		// Under majority commit a replica in sync may be a little behind.
		for _, b := range tr.cluster.Brokers {
			if err := await(ctx, "every replica is complete", func(context.Context) error {
				_, err := readReplica(b, p, end)
				return err
			}); err != nil {
				return err
			}
		}
	}
	err := tr.cluster.stop(tr.cluster.Brokers...)
	for p, end := range ends {
		for _, b := range tr.cluster.Brokers {
			replica, readErr := readReplica(b, p, end)
			replica.At, err = tr.now(), errors.Join(err, readErr)
			for i := range replica.Reads {
				replica.Reads[i].At = replica.At
			}
			tr.edit(func(h *History) { h.Replicas = append(h.Replicas, replica) })
		}
	}
	return err
}

// findEnds gets every partition's high watermark, and fails if a transaction holds back any.
func (tr *trial) findEnds(ctx context.Context, ends map[Partition]int64) error {
	admin := tr.cluster.admin
	topics, err := admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return err
	}
	stable, stableErr := admin.ListCommittedOffsets(ctx, topics.Names()...)
	high, highErr := admin.ListEndOffsets(ctx, topics.Names()...)
	if err := errors.Join(stableErr, highErr, stable.Error(), high.Error()); err != nil {
		return err
	}
	high.Each(func(end kadm.ListedOffset) {
		p := Partition{end.Topic, end.Partition}
		if ends[p] = end.Offset; stable[p.Topic][p.Index].Offset != end.Offset {
			err = fmt.Errorf("%v is stable up to %d of %d", p, stable[p.Topic][p.Index].Offset, end.Offset)
		}
	})
	return err
}

// readToEnd makes a partition's final pass.
func (tr *trial) readToEnd(ctx context.Context, p Partition, end int64) error {
	r := tr.newReader(Pass{Reader: "final"})
	err := tr.readUpTo(ctx, p, end, r.note)
	if err == nil {
		tr.edit(func(*History) { r.pass(p).Finished = tr.now() })
	}
	return err
}

// readUpTo fetches by itself, since a consumer does not tell when it has crossed the markers and gaps at a log's end.
func (tr *trial) readUpTo(ctx context.Context, p Partition, end int64, note func([]*kgo.Record)) error {
	next := int64(0)
	return await(ctx, fmt.Sprint(p, " is read to its end"), func(ctx context.Context) error {
		topics, err := tr.cluster.admin.ListTopics(ctx, p.Topic)
		starts, startErr := tr.cluster.admin.ListStartOffsets(ctx, p.Topic)
		if err := errors.Join(err, startErr, topics.Error(), starts.Error()); err != nil {
			return err
		}
		leader := topics[p.Topic].Partitions[p.Index].Leader
		if leader < 1 {
			return kerr.LeaderNotAvailable
		}
		for next = max(next, starts[p.Topic][p.Index].Offset); next < end; {
			records, after, err := fetch(ctx, tr.cluster.Brokers[leader-1], topics[p.Topic].ID, p, next)
			if err != nil {
				return err
			}
			if after == next {
				return fmt.Errorf("nothing comes at offset %d of %d", next, end)
			}
			note(records)
			next = after
		}
		return nil
	})
}

func fetch(ctx context.Context, from *launch.Broker, id kadm.TopicID, p Partition, offset int64) (_ []*kgo.Record, next int64, _ error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.Index, offset, 4<<20
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel = 1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	resp, err := from.Request(ctx, req)
	if err != nil {
		return nil, 0, err
	}
	got, next := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Topic: p.Topic, Partition: p.Index, Offset: offset, IsolationLevel: kgo.ReadCommitted()},
		&resp.(*kmsg.FetchResponse).Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return got.Records, next, got.Err
}

// readReplica reads a broker's segments below an offset, which they must reach.
func readReplica(b *launch.Broker, p Partition, end int64) (Replica, error) {
	replica, reached := Replica{Partition: p, Broker: b.ID}, int64(0)
	files, err := filepath.Glob(filepath.Join(b.DataDir, p.String(), "*.log"))
	if len(files) == 0 { // as when retention has taken them all; the checker judges whether it could
		replica.Start = end
		return replica, err
	}
	for i, file := range files {
		base, baseErr := strconv.ParseInt(strings.TrimSuffix(filepath.Base(file), ".log"), 10, 64)
		data, err := os.ReadFile(file)
		if err = errors.Join(err, baseErr); i == 0 {
			replica.Start = base
		}
		for reached = base; err == nil && len(data) > 0 && reached < end; {
			var batch record.Batch
			if batch, data, err = record.Split(data); err == nil {
				reached, err = batch.LastOffset()+1, replica.add(batch)
			}
		}
		if err != nil {
			return replica, fmt.Errorf("%s: %w", file, err)
		}
	}
	if reached < end {
		return replica, fmt.Errorf("broker %d has %v up to %d of %d", b.ID, p, reached, end)
	}
	return replica, nil
}

func (r *Replica) add(batch record.Batch) error {
	if err := batch.CheckCRC(); err != nil {
		return err
	}
	for stored, err := range batch.Records() {
		if err != nil {
			return err
		}
		name := fmt.Append(nil, "producer", batch.ProducerID(), ".", batch.ProducerEpoch()) // markers and internal records have no other
		if len(stored.Headers) > 0 {
			name = stored.Headers[0].Value
		}
		r.Reads = append(r.Reads, Read{Offset: stored.Offset, ID: identify(name, stored.Key, stored.Value), LeaderEpoch: batch.LeaderEpoch()})
	}
	return nil
}
