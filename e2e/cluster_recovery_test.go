//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/testsize"
)

func TestClusterRecoversAfterAllReplicasCrash(t *testing.T) {
	t.Parallel()
	for _, fsync := range []string{"always", "interval", "never"} {
		t.Run("fsync "+fsync, func(t *testing.T) {
			c := startCluster(t, "--fsync", fsync)
			l := c.loadBothModes(c.Brokers)
			for round := range testsize.Pick(1, 6) {
				for _, b := range c.Brokers { // so that none sees another die
					check(t, b.Freeze())
				}
				c.Kill()
				if fsync != "always" { // one of them has lost its power too
					for _, mode := range commitModes {
						halveLastSegment(t, c.Brokers[round%len(c.Brokers)], mode)
					}
				}
				c.start(c.Brokers...)
				l.awaitAll(launch.InSync)
				l.progress()
			}
			l.verify()
		})
	}
}

func halveLastSegment(t *testing.T, b *launch.Broker, topic string) {
	t.Helper()
	files := segmentFiles(t, b, topic, ".log")
	info, err := os.Stat(files[len(files)-1])
	check(t, err)
	check(t, os.Truncate(files[len(files)-1], info.Size()/2))
}

// uncleanTopic allows unclean elections. Its ballot reaches the controller together with those of
// the other topics, so once it has a leader, theirs have been judged too.
const uncleanTopic = "unclean"

// loadBesideUncleanTopic has the first broker lead every topic.
func (c *cluster) loadBesideUncleanTopic() load {
	c.t.Helper()
	c.create(uncleanTopic, c.Brokers[:1], "unclean.leader.election.enable", "true")
	return c.loadBothModes(c.Brokers[:1])
}

// leadsNothingAlone starts a broker while the others are down, and then the others.
func (l load) leadsNothingAlone(b *launch.Broker) {
	l.t.Helper()
	l.start(b)
	l.await(uncleanTopic, func(p launch.Partition) bool { return p.Leader == b.ID })
	for topic := range l.producers {
		if p := l.describe(topic)[0]; p.Leader >= 0 {
			l.t.Fatalf("broker %d leads %s, though it lacks committed records", p.Leader, topic)
		}
	}
	l.start(slices.DeleteFunc(slices.Clone(l.Brokers), (*launch.Broker).Running)...)
}

func TestClusterReplicaWithLessNeverLeadsAndHeals(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(t *testing.T, b *launch.Broker, oldCopy string){
		"wiped": func(t *testing.T, b *launch.Broker, _ string) { check(t, os.RemoveAll(b.DataDir)) },
		"old copy": func(t *testing.T, b *launch.Broker, oldCopy string) {
			replaceFolder(t, b.DataDir, oldCopy)
		},
		"truncated segment": func(t *testing.T, b *launch.Broker, _ string) {
			for _, mode := range commitModes {
				halveLastSegment(t, b, mode)
			}
		},
		"deleted segment": func(t *testing.T, b *launch.Broker, _ string) {
			for _, mode := range commitModes {
				check(t, os.Remove(segmentFiles(t, b, mode, ".log")[0]))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			victim, oldCopy := c.Brokers[0], t.TempDir()+"/copy"
			l := c.loadBesideUncleanTopic()
			check(t, victim.Stop())
			check(t, os.CopyFS(oldCopy, os.DirFS(victim.DataDir)))
			c.start(victim)
			l.awaitAll(launch.InSync)
			l.progress()
			l.finish()

			// As the last of the ISR, the victim has the best claim to lead.
			c.stop(c.Brokers[1:]...)
			check(t, victim.Stop())
			spoil(t, victim, oldCopy)
			l.leadsNothingAlone(victim)
			l.verify()
		})
	}
}

func TestClusterElectsNoStaleReplicaByDefault(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	stale := c.Brokers[2]
	l := c.loadBesideUncleanTopic()
	stale.Kill()
	l.progress()
	l.finish()
	c.stop(c.Brokers[:2]...)
	l.leadsNothingAlone(stale)
	l.verify()
}

func TestFollowerCatchesUpWhenTheLogStartsInsideABatch(t *testing.T) {
	c := startClusterOf(t, released)
	leader, follower := c.Brokers[0], c.Brokers[2]
	c.create("t", c.Brokers[:1])
	follower.Kill()
	c.await("t", outOfSync(follower))
	_, err := produceOnce(t, leader, "t", kgo.AllISRAcks(), patience, filledBatch(0, 10))
	check(t, err)
	trimTopic(t, leader, "t", 5)
	c.start(follower)
	c.await("t", launch.InSync)
}

func identity(t *testing.T, dataDir string) (id engine.Identity) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dataDir, "weir.json"))
	check(t, err)
	check(t, json.Unmarshal(data, &id))
	return id
}

func TestClusterRecognisesAFolderCopiedDuringItsLastRun(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"stopped", "killed"} {
		t.Run(end, func(t *testing.T) {
			c := startCluster(t)
			victim, oldCopy := c.Brokers[0], t.TempDir()+"/copy"
			l := c.loadBesideUncleanTopic()
			check(t, victim.Freeze())
			eventually(t, "the folder is copied", func() bool {
				return os.RemoveAll(oldCopy) == nil && os.CopyFS(oldCopy, os.DirFS(victim.DataDir)) == nil
			})
			check(t, victim.Thaw())
			l.awaitAll(launch.InSync)
			l.progress()
			if end == "killed" { // appends alone must raise the stamp
				eventually(t, "a later stamp is stored", func() bool { return identity(t, victim.DataDir).Seen.Stamp > identity(t, oldCopy).Seen.Stamp+1 })
			}
			l.finish()

			// As the last of the ISR, the victim has the best claim to lead.
			c.stop(c.Brokers[1:]...)
			if end == "killed" {
				victim.Kill()
			}
			check(t, victim.Stop())
			replaceFolder(t, victim.DataDir, oldCopy)
			l.leadsNothingAlone(victim)
			l.verify()
		})
	}
}
