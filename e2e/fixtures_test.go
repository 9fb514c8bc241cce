//go:build e2e

package e2e

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/coord/meta"
)

var addFixtures = flag.String("add-fixtures", "", "keep this build's fixtures in "+fixtureDir+", under this `name`")

const (
	fixtureDir   = "testdata/stored"
	manifestFile = "manifest.json"
)

// A manifest is the part of a fixture that is not a data folder.
type manifest struct {
	Brokers int
	// ZooKeeper has the data of each znode by its path. A single node has none.
	ZooKeeper map[string]string
	Contents  contents
	// LastBatch is an idempotent producer's, and the only one in its topic.
	LastBatch []byte
	// OpenProducerID has a transaction open, and is the last id that was given out.
	OpenProducerID int64
}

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

func TestFixturesOpenWhole(t *testing.T) {
	t.Parallel()
	for kind, write := range map[string]func(*testing.T, string){"node": writeNodeFixture, "cluster": writeClusterFixture} {
		kept, err := filepath.Glob(filepath.Join(fixtureDir, "*-"+kind+".zip"))
		check(t, err)
		if len(kept) == 0 && *addFixtures == "" {
			t.Errorf("%s has no fixture of a %s", fixtureDir, kind)
		}
		for _, archive := range kept {
			t.Run(filepath.Base(archive), func(t *testing.T) { checkFixture(t, archive) })
		}
		t.Run("new "+kind, func(t *testing.T) {
			archive := filepath.Join(t.TempDir(), "new-"+kind+".zip")
			if *addFixtures != "" {
				archive = filepath.Join(fixtureDir, *addFixtures+"-"+kind+".zip")
			}
			write(t, archive)
			checkFixture(t, archive)
		})
	}
}

// unpackFixture prepares the brokers of a fixture, and starts none.
func unpackFixture(t *testing.T, archive string) (*cluster, manifest) {
	t.Helper()
	c := newClusterOf(t, released, zooKeeperAddr(t), fixtureFlags...)
	files, err := zip.OpenReader(archive)
	check(t, err)
	check(t, os.CopyFS(c.Dir, files))
	check(t, files.Close())
	data, err := os.ReadFile(filepath.Join(c.Dir, manifestFile))
	check(t, err)
	var m manifest
	check(t, json.Unmarshal(data, &m))

	if m.ZooKeeper == nil {
		c.ZooKeeper = ""
	}
	var ops []meta.Op
	for _, path := range slices.Sorted(maps.Keys(m.ZooKeeper)) {
		ops = append(ops, meta.Op{Kind: meta.OpCreate, Path: path, Data: []byte(m.ZooKeeper[path])})
	}
	if ops != nil {
		check(t, c.dialZooKeeper().Commit(bounded(t), ops...))
	}
	for range m.Brokers {
		c.add()
	}
	return c, m
}

func checkFixture(t *testing.T, archive string) {
	c, m := unpackFixture(t, archive)
	c.checkWhole(m)
	if m.ZooKeeper != nil {
		c, m = unpackFixture(t, archive)
		c.moveToEmptyChroot()
		c.mustOnZooKeeper("restore", backupBeside(archive))
		c.checkWhole(m)
	}
}

// backupBeside names the backup of a cluster fixture's metadata.
func backupBeside(archive string) string {
	return strings.TrimSuffix(archive, "cluster.zip") + "backup.json"
}

func (c *cluster) checkWhole(m manifest) {
	t := c.t
	c.start(c.Brokers...)
	c.checkManifest(m)
	for _, b := range c.Brokers {
		if strings.Contains(b.Output(), "level=ERROR") || strings.Contains(b.Output(), "leaving alone") {
			t.Errorf("broker %d did not take its folder whole", b.ID)
		}
	}
}

func (c *cluster) checkManifest(m manifest) {
	t, b := c.t, c.Brokers[0]
	for topic := range m.Contents.Topics {
		c.await(topic, launch.InSync)
	}
	wantContents(t, c.contents(), m.Contents)

	leader := c.Brokers[c.describe("idempotent")[0].Leader-1]
	if offset, err := produceOnce(t, leader, "idempotent", kgo.AllISRAcks(), patience, m.LastBatch); offset != 0 || err != nil {
		t.Errorf("a retry of the batch at offset 0 got offset %d and error %v", offset, err)
	}
	if id := producerID(t, connect(t, b)); id <= m.OpenProducerID {
		t.Errorf("producer id %d was given out after %d", id, m.OpenProducerID)
	}

	// This aborts the open transaction, unless its timeout has.
	if id := producerID(t, connect(t, b, kgo.TransactionalID(openTransaction))); id != m.OpenProducerID {
		t.Errorf("the transactional id has producer id %d, and had %d", id, m.OpenProducerID)
	}
	want := slices.DeleteFunc(m.Contents.Topics["transactions"].Records[0], func(r string) bool { return strings.Contains(r, uncommitted) })
	if got := c.records("transactions", kgo.FetchIsolationLevel(kgo.ReadCommitted()))[0]; !slices.Equal(got, want) {
		t.Errorf("the committed records are\n%q, want\n%q", got, want)
	}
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

func producerID(t *testing.T, client *kgo.Client) int64 {
	t.Helper()
	id, _, err := client.ProducerID(bounded(t))
	check(t, err)
	return id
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
