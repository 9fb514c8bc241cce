//go:build e2e

package e2e

import (
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
)

var addFixtures = flag.String("add-fixtures", "", "keep this build's fixtures in "+fixtureDir+", under this `name`")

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

func (c *cluster) checkWhole(m manifest) {
	t := c.t
	c.start(c.Brokers...)
	c.checkManifest(m)
	for _, b := range c.Brokers {
		if logged(b, "level=ERROR", "leaving alone") {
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

	leader := c.leader("idempotent")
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
