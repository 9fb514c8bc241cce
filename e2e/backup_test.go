//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/zktest"
)

// startWithOwnZooKeeper starts three brokers on a ZooKeeper that the test may destroy.
func startWithOwnZooKeeper(t *testing.T) (*cluster, *zktest.Server) {
	zooKeeper := ownZooKeeper(t)
	c := newCluster(t, zooKeeper.Addr(), fixtureFlags...)
	c.start(c.add())
	c.start(c.add(), c.add())
	return c, zooKeeper
}

// wantRestored requires every topic, setting, record and offset of before, on whichever replicas.
func (c *cluster) wantRestored(before contents) {
	c.t.Helper()
	for topic := range before.Topics {
		c.await(topic, launch.InSync)
	}
	after := c.contents()
	for name, topic := range after.Topics {
		for i, replicas := range before.Topics[name].Replicas {
			if len(topic.Replicas[i]) == len(replicas) {
				topic.Replicas[i] = replicas
			}
		}
	}
	wantContents(c.t, after, before)
}

func TestClusterRestoresAnEarlierBackupIntoAWipedZooKeeper(t *testing.T) {
	t.Parallel()
	c, zooKeeper := startWithOwnZooKeeper(t)
	first, third, ctx := c.Brokers[0], c.Brokers[2], bounded(t)
	admin := kadm.NewClient(connect(t, first))
	for _, mode := range commitModes {
		c.create(mode, []*launch.Broker{third}, "commit.quorum", mode)
	}
	for _, topic := range []string{"grown", "deleted", "again", "removed"} {
		c.create(topic, c.Brokers[:1])
	}
	check(t, c.CreateTopic(ctx, "moved", 1, c.Brokers[:1], nil, "retention.ms", "1"))
	for _, topic := range append([]string{"grown", "deleted", "again", "removed", "moved"}, commitModes...) {
		c.write(topic, 0, 2, "before the backup")
	}
	backups := t.TempDir()
	c.mustOnZooKeeper("backup", backups+"/in-sync")
	check(t, third.Stop())
	c.weir("topic", "delete", "--yes", "removed")
	c.mustOnZooKeeper("backup", backups+"/with-removal")

	// The third broker misses all of this, though the first backup has it lead.
	c.start(c.add())
	c.weir("topic", "delete", "--yes", "deleted")
	c.weir("topic", "delete", "--yes", "again")
	for _, topic := range []string{"again", "compressed", "transactions"} {
		check(t, c.CreateTopic(ctx, topic, 1, c.Brokers[1:2], c.Brokers[3:]))
	}
	grown, err := admin.UpdatePartitions(ctx, 4, "grown")
	check(t, err)
	check(t, grown.Error())
	var move kadm.AlterPartitionAssignmentsReq
	move.Assign("moved", 0, []int32{4})
	_, err = admin.AlterPartitionAssignments(ctx, move)
	check(t, err)
	c.await("moved", func(p launch.Partition) bool { return slices.Equal(p.Replicas, []int32{4}) })
	eventually(t, "the old replica is deleted", func() bool {
		_, err := os.Stat(filepath.Join(first.DataDir, "moved-0"))
		return os.IsNotExist(err)
	})
	for _, topic := range append([]string{"again", "compressed", "moved"}, commitModes...) {
		c.write(topic, 0, 3, "after the backup")
	}
	c.write("grown", 2, 3, "after the backup")
	c.transact("committed", kgo.TryCommit)
	c.transact(uncommitted, kgo.TryAbort)
	c.commitAsMember("classic", 2)
	c.commitAsMember("consumer", 3)

	// The second restore is into a cluster that has been restored before.
	for round, backup := range []string{"with-removal", "in-sync"} {
		// The backups have a retention that would delete every record.
		retention := fmt.Sprint(1e12 + int64(round))
		alterTopic(t, first, "moved", "retention.ms", retention)
		eventually(t, "a folder has that setting", func() bool {
			catalog, err := os.ReadFile(filepath.Join(first.DataDir, "catalog"))
			return err == nil && strings.Contains(string(catalog), retention)
		})
		before, lastID := c.contents(), int64(0)
		for _, b := range c.Running() {
			lastID = max(lastID, producerID(t, connect(t, b)))
		}
		lastEpoch := c.describe("isr")[0].LeaderEpoch
		check(t, zooKeeper.Kill())
		c.Kill()
		check(t, os.RemoveAll(zooKeeper.DataDir()))
		check(t, zooKeeper.Restart())
		wantRefusal(t, first, "If the metadata is lost, run weir cluster restore FILE --zookeeper "+c.ZooKeeper)
		if nodes := c.znodes(); len(nodes) > 0 {
			t.Fatalf("the refusal left %v", nodes)
		}

		c.mustOnZooKeeper("restore", filepath.Join(backups, backup))
		c.start(c.Brokers...)
		if round == 0 { // it is back, since the third broker has its records
			c.await("deleted", launch.InSync)
			before.Topics["deleted"] = c.contents().Topics["deleted"]
		}
		c.wantRestored(before)
		if got := c.records("transactions", kgo.FetchIsolationLevel(kgo.ReadCommitted()))[0]; strings.Contains(fmt.Sprint(got), uncommitted) {
			t.Errorf("the committed records are %q", got)
		}
		if _, err := os.Stat(filepath.Join(third.DataDir, "removed-0")); !os.IsNotExist(err) {
			t.Errorf("the backup's removal was not carried out: %v", err)
		}
		if id, epoch := producerID(t, connect(t, first)), c.describe("isr")[0].LeaderEpoch; id <= lastID || epoch <= lastEpoch {
			t.Errorf("producer id %d follows %d, and leader epoch %d follows %d", id, lastID, epoch, lastEpoch)
		}
		c.transact("committed", kgo.TryCommit)
		for _, topic := range append([]string{"again", "moved"}, commitModes...) {
			c.write(topic, 0, 1, "after the restore")
		}
	}
}

func TestClusterRefusesAZooKeeperThatWasRolledBackUntilTold(t *testing.T) {
	t.Parallel()
	c, zooKeeper := startWithOwnZooKeeper(t)
	stale, snapshot := c.Brokers[0], t.TempDir()
	l := c.loadBothModes(c.Brokers[:1])
	check(t, zooKeeper.Kill())
	check(t, os.CopyFS(snapshot, os.DirFS(zooKeeper.DataDir())))
	check(t, zooKeeper.Restart())

	check(t, stale.Stop())
	l.progress()
	l.finish()
	check(t, c.CreateTopic(bounded(t), "late", 1, c.Brokers[1:2], nil))
	writeFilling(t, c.Brokers[1], "late", 10)
	c.stop(c.Brokers...)
	check(t, zooKeeper.Kill())
	replaceFolder(t, zooKeeper.DataDir(), snapshot)
	check(t, zooKeeper.Restart())

	for _, b := range c.Brokers {
		wantRefusal(t, b, "stop every broker and run weir cluster restore --no-backup --zookeeper "+c.ZooKeeper)
	}
	eventually(t, "the snapshot's sessions have expired", func() bool {
		output, err := c.onZooKeeper("restore", "--no-backup")
		if !strings.Contains(output, "wait for their sessions to expire") {
			check(t, err)
		}
		return err == nil
	})
	c.start(c.Brokers...)
	l.verify()
	checkFilled(t, stale, "late", 10)
}

func TestClusterIsRebuiltFromItsFoldersAlone(t *testing.T) {
	t.Parallel()
	c := startClusterOf(t, released, fixtureFlags...)
	c.writeSettledData()
	m := c.writeRecentData()
	c.stop(c.Brokers...)
	c.moveToEmptyChroot()
	check(t, os.RemoveAll(c.Brokers[0].DataDir))

	wantRefusal(t, c.Brokers[1], "--no-backup --cluster-id="+m.Contents.ClusterID)
	if output, _ := c.onZooKeeper("restore", "--no-backup"); !strings.Contains(output, "give --cluster-id") {
		t.Fatalf("a restore of nothing said %q", output)
	}
	c.mustOnZooKeeper("restore", "--no-backup", "--cluster-id="+m.Contents.ClusterID)
	c.start(c.Brokers...)
	c.wantRestored(m.Contents)
}
