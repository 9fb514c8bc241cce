//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/bench/launch"
)

// contents is what clients can see of a cluster.
type contents struct {
	ClusterID string
	Topics    map[string]topicContents
	Offsets   map[string]string // by group, topic and partition
}

type topicContents struct {
	ID       string
	Settings map[string]string // its own and the cluster's dynamic ones
	Replicas map[int32][]int32
	Records  map[int32][]string
}

func (c *cluster) contents() contents {
	t, ctx := c.t, bounded(c.t)
	admin := kadm.NewClient(connect(t, c.Running()[0]))
	metadata, err := admin.Metadata(ctx)
	check(t, err)
	all := contents{metadata.Cluster, map[string]topicContents{}, map[string]string{}}
	for name, details := range metadata.Topics {
		c.await(name, func(p launch.Partition) bool { return p.Leader >= 0 })
		if details.IsInternal {
			continue
		}
		topic := topicContents{details.ID.String(), map[string]string{}, map[int32][]int32{}, c.records(name)}
		for i, p := range details.Partitions {
			topic.Replicas[i] = p.Replicas
		}
		configs, err := admin.DescribeTopicConfigs(ctx, name)
		check(t, err)
		for _, s := range configs[0].Configs {
			if s.Source == kmsg.ConfigSourceDynamicTopicConfig || s.Source == kmsg.ConfigSourceDynamicDefaultBrokerConfig {
				topic.Settings[s.Key] = s.MaybeValue()
			}
		}
		all.Topics[name] = topic
	}
	for _, group := range groupProtocols {
		offsets, err := admin.FetchOffsets(ctx, group)
		check(t, err)
		offsets.Each(func(o kadm.OffsetResponse) {
			check(t, o.Err)
			all.Offsets[fmt.Sprint(group, " ", o.Topic, " ", o.Partition)] = fmt.Sprint(o.At, " ", o.LeaderEpoch, " ", o.Metadata)
		})
	}
	return all
}

// records spells out every record of a topic, by partition.
func (c *cluster) records(topic string, opts ...kgo.Opt) map[int32][]string {
	t, ctx := c.t, bounded(c.t)
	client := connect(t, c.Running()[0], append(opts, kgo.ConsumeTopics(topic), kgo.KeepControlRecords())...)
	defer client.Close()
	var ends kadm.ListedOffsets
	eventually(t, "the end of "+topic+" is known", func() bool {
		var err error
		ends, err = kadm.NewClient(client).ListEndOffsets(ctx, topic)
		return err == nil && ends.Error() == nil
	})
	maps.DeleteFunc(ends[topic], func(_ int32, end kadm.ListedOffset) bool { return end.Offset == 0 })

	records := map[int32][]string{}
	for len(ends[topic]) > 0 {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			if r.Offset+1 >= ends[topic][r.Partition].Offset {
				delete(ends[topic], r.Partition)
			}
			if !r.Attrs.IsControl() {
				records[r.Partition] = append(records[r.Partition], fmt.Sprintf("%d: time %d epoch %d producer %d codec %d key %s null %t value %s headers %s",
					r.Offset, r.Timestamp.UnixMilli(), r.LeaderEpoch, r.ProducerID, r.Attrs.CompressionType(), r.Key, r.Value == nil, r.Value, r.Headers))
			}
		})
	}
	return records
}

func wantContents(t *testing.T, got, want contents) {
	t.Helper()
	for name, topic := range want.Topics {
		if !reflect.DeepEqual(got.Topics[name], topic) {
			t.Errorf("topic %s is\n%v, want\n%v", name, got.Topics[name], topic)
		}
	}
	if len(got.Topics) != len(want.Topics) || got.ClusterID != want.ClusterID || !maps.Equal(got.Offsets, want.Offsets) {
		t.Errorf("cluster %s has %d topics and the offsets %v, want %s, %d and %v",
			got.ClusterID, len(got.Topics), got.Offsets, want.ClusterID, len(want.Topics), want.Offsets)
	}
}

// keyed gives records the keys k0, k1 and so on, and a header each.
func keyed(topic string, partition int32, count int, value string) (records []*kgo.Record) {
	for i := range count {
		records = append(records, &kgo.Record{
			Topic: topic, Partition: partition, Key: fmt.Append(nil, "k", i), Value: []byte(value),
			Headers: []kgo.RecordHeader{{Key: "h", Value: fmt.Append(nil, i)}},
		})
	}
	return records
}

func (c *cluster) write(topic string, partition int32, count int, value string, opts ...kgo.Opt) {
	c.t.Helper()
	client := connect(c.t, c.Running()[0], opts...)
	defer client.Close()
	check(c.t, client.ProduceSync(bounded(c.t), keyed(topic, partition, count, value)...).FirstErr())
}

// transact writes two records to the topic "transactions".
func (c *cluster) transact(value string, end kgo.TransactionEndTry) {
	t := c.t
	client := connect(t, c.Running()[0], kgo.TransactionalID("ended"))
	defer client.Close()
	writeTransaction(t, client, end, keyed("transactions", 0, 2, value)...)
}

// commitAsMember joins the group that is named for a protocol, and commits after count records.
func (c *cluster) commitAsMember(protocol string, count int) {
	t, ctx := c.t, bounded(c.t)
	opts := []kgo.Opt{kgo.ConsumerGroup(protocol), kgo.ConsumeTopics("compressed"), kgo.DisableAutoCommit()}
	if protocol == "consumer" {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	client := connect(t, c.Running()[0], opts...)
	defer client.Close()
	for range count {
		check(t, client.PollRecords(ctx, 1).Err())
	}
	check(t, client.CommitUncommittedOffsets(ctx))
	if listed, err := kadm.NewClient(client).ListGroupsByType(ctx, []string{protocol}); err != nil || !slices.Contains(listed.Groups(), protocol) {
		t.Fatalf("the groups of the %s protocol are %v (%v)", protocol, listed, err)
	}
}
