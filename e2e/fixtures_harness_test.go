//go:build e2e

package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/wire/record"
)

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

const (
	openTransaction = "open"
	// The values of records that a read_committed consumer must not get, and of those that compaction drops.
	uncommitted, overwritten = "uncommitted", "overwritten"
)

// groupProtocols name the groups of a fixture.
var groupProtocols = []string{"classic", "consumer"}

// fixtureFlags keep a fixture small, and its contents from expiring however old it gets.
var fixtureFlags = append([]string{
	set("log.journal.bytes", 1<<20), set("offsets.topic.num.partitions", 2), set("transaction.state.log.num.partitions", 2),
	set("log.cleaner.backoff.ms", 20), set("log.flush.offset.checkpoint.interval.ms", math.MaxInt32), set("auto.leader.rebalance.enable", false),
	set("log.retention.check.interval.ms", math.MaxInt32), set("offsets.retention.check.interval.ms", math.MaxInt32),
	set("transaction.remove.expired.transaction.cleanup.interval.ms", math.MaxInt32), set("broker.rebuild.delay.ms", 0),
}, promptGroups...)

// writeNodeFixture leaves a single node as a power cut would, with records that only the journal has.
func writeNodeFixture(t *testing.T, archive string) {
	c := newClusterOf(t, released, zooKeeperAddr(t), fixtureFlags...)
	c.ZooKeeper = ""
	b := c.add()
	c.start(b)
	c.writeSettledData()
	check(t, b.Stop())
	segment := slices.Max(segmentFiles(t, b, "plain", ".log"))
	synced, err := os.Stat(segment)
	check(t, err)

	c.start(b)
	m := c.writeRecentData()
	b.Kill()
	check(t, os.Truncate(segment, synced.Size()))
	c.pack(m, archive)
}

// writeClusterFixture leaves three brokers, of which the last has records to copy and a topic to delete.
func writeClusterFixture(t *testing.T, archive string) {
	c := startClusterOf(t, released, fixtureFlags...)
	c.writeSettledData()
	c.create("deleted", c.Brokers)
	c.write("deleted", 0, 3, "deleted")
	check(t, c.Brokers[2].Stop())
	c.weir("topic", "delete", "--yes", "deleted")
	m := c.writeRecentData()
	c.stop(c.Brokers...)
	m.ZooKeeper = c.znodes()
	c.mustOnZooKeeper("backup", backupBeside(archive))
	c.pack(m, archive)
}

func (c *cluster) writeSettledData() {
	t, ctx := c.t, bounded(c.t)
	admin := kadm.NewClient(connect(t, c.Brokers[0]))
	altered, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "log.retention.ms", Value: new("-1")}})
	check(t, err)
	check(t, altered[0].Err)
	c.create("plain", c.Brokers, "index.interval.bytes", "100", "segment.ms", "86400000")
	c.create("empty", c.Brokers, "max.message.bytes", "12345")
	c.create("compressed", c.Brokers[:1], "commit.quorum", "majority")
	c.create("compacted", c.Brokers[:1], "cleanup.policy", "compact", "max.compaction.lag.ms", "50", "delete.retention.ms", "9000000000000")
	c.create("idempotent", c.Brokers[:1])
	c.create("transactions", c.Brokers[:1])

	// Each batch is so much later than the last that it starts a segment, but for the final two.
	for _, days := range []int{9, 6, 3, 0, 0} {
		r := &kgo.Record{Topic: "plain", Value: numbered(days, 60), Timestamp: time.Now().AddDate(0, 0, -days)}
		check(t, connect(t, c.Brokers[0], kgo.DisableIdempotentWrite()).ProduceSync(ctx, r).FirstErr())
	}
	trimTopic(t, c.Brokers[0], "plain", 1)

	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		c.write("compressed", 0, 2, string(numbered(1, 200)), kgo.ProducerBatchCompression(codec))
	}
	c.write("compacted", 0, 4, overwritten)
	c.write("compacted", 0, 3, "latest")
	check(t, connect(t, c.Brokers[0]).ProduceSync(ctx, &kgo.Record{Topic: "compacted", Key: []byte("k3")}).FirstErr())
	for _, b := range c.Brokers {
		eventually(t, "every replica is compacted", func() bool {
			files, _ := filepath.Glob(filepath.Join(b.DataDir, "compacted-0", "*.log")) // the pattern is sound
			return !slices.ContainsFunc(files, func(file string) bool {
				data, err := os.ReadFile(file)
				return err != nil || bytes.Contains(data, []byte(overwritten))
			})
		})
	}
	c.transact("committed", kgo.TryCommit)
	c.transact(uncommitted, kgo.TryAbort)
	c.commitAsMember("classic", 2)
}

func (c *cluster) writeRecentData() manifest {
	t, b := c.t, c.Brokers[0]
	for partition := range int32(len(c.Brokers)) {
		c.write("plain", partition, 3, "recent", kgo.DisableIdempotentWrite())
	}
	m := manifest{Brokers: len(c.Brokers), LastBatch: oneRecord(&record.Producer{ID: producerID(t, connect(t, b))})}
	_, err := produceOnce(t, b, "idempotent", kgo.AllISRAcks(), patience, m.LastBatch)
	check(t, err)
	c.commitAsMember("consumer", 3)

	c.transact(uncommitted, kgo.TryAbort)
	open := connect(t, b, kgo.TransactionalID(openTransaction), kgo.TransactionTimeout(15*time.Minute))
	check(t, open.BeginTransaction())
	check(t, open.ProduceSync(bounded(t), keyed("transactions", 0, 2, uncommitted)...).FirstErr())
	m.OpenProducerID = producerID(t, open)
	c.transact("committed", kgo.TryCommit)

	m.Contents = c.contents()
	for topic, want := range map[string]int{"plain": 7, "compressed": 8, "compacted": 4, "idempotent": 1, "transactions": 10} {
		if got := m.Contents.Topics[topic].Records[0]; len(got) != want {
			t.Fatalf("%s has the records %q, want %d", topic, got, want)
		}
	}
	if len(m.Contents.Offsets) != len(groupProtocols) {
		t.Fatalf("the groups have the offsets %v", m.Contents.Offsets)
	}
	return m
}

// pack writes the data folders of a stopped cluster to an archive, which must be new.
func (c *cluster) pack(m manifest, archive string) {
	t, dir := c.t, c.t.TempDir()
	for _, b := range c.Brokers {
		check(t, os.CopyFS(filepath.Join(dir, fmt.Sprint(b.ID), "data"), os.DirFS(b.DataDir)))
	}
	data, err := json.MarshalIndent(m, "", " ")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, manifestFile), data, 0o600))
	file, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	check(t, err)
	files := zip.NewWriter(file)
	check(t, files.AddFS(os.DirFS(dir)))
	check(t, files.Close())
	check(t, file.Close())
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

// backupBeside names the backup of a cluster fixture's metadata.
func backupBeside(archive string) string {
	return strings.TrimSuffix(archive, "cluster.zip") + "backup.json"
}
