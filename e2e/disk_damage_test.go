//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
)

func TestLoneBrokerReportsDamageAndIsRepaired(t *testing.T) {
	t.Parallel()
	b := startWeir(t, released, set("log.scrub.interval.ms", 50))
	createTopic(t, b, "t", 1)
	client := connect(t, b)
	for i := range 10 {
		check(t, client.ProduceSync(bounded(t), &kgo.Record{Topic: "t", Value: fmt.Append(nil, i)}).FirstErr())
	}
	path, batchBytes := segmentFiles(t, b, "t", ".log")[0], len(storedBatches(t, b, "t")[0])
	flipBit(t, path, 5*batchBytes-2)
	eventually(t, "the scrub has found it", func() bool { return logged(b, "first_offset=4 last_offset=4 file="+path) })
	weirFails(t, "CORRUPT_MESSAGE", "consume", "t", "-e", "-b", b.Addr)
	if got := kcatConsume(t, b, "t", "-o", "5"); string(got) != "5\n6\n7\n8\n9\n" {
		t.Errorf("after the damage come %q", got)
	}

	weirFails(t, "stop its broker", "dump", "--verify", b.DataDir)
	b.Kill()
	for _, folder := range []string{b.DataDir, filepath.Dir(path)} {
		weirFails(t, "first_offset=4 last_offset=4", "dump", "--verify", folder)
	}
	flipBit(t, filepath.Join(b.DataDir, "checkpoint"), 30)
	weirFails(t, "run weir repair --data-dir "+b.DataDir, b.Argv[1:]...)
	weirFails(t, "give --yes", "repair", "--data-dir", b.DataDir)
	if got := strings.Fields(weirPrints(t, "repair", "--yes", "--data-dir", b.DataDir)); fmt.Sprint(got[5:]) != "[t-0 4 4]" {
		t.Errorf("the repair printed %q", got)
	}
	weirPrints(t, "dump", "--verify", b.DataDir)
	check(t, b.Start(t.Context()))
	check(t, connect(t, b).ProduceSync(bounded(t), &kgo.Record{Topic: "t", Value: []byte("more")}).FirstErr())
	const rest = "0\n1\n2\n3\n5\n6\n7\n8\n9\nmore\n"
	if got := weirPrints(t, "consume", "t", "-e", "-b", b.Addr); got != rest {
		t.Errorf("after the repair there are %q", got)
	}
	if got := kcatConsume(t, b, "t"); string(got) != rest {
		t.Errorf("after the repair kcat reads %q", got)
	}
}

func TestClusterHealsEachKindOfFileUnderLoad(t *testing.T) {
	t.Parallel()
	c := startClusterOf(t, released, set("log.scrub.interval.ms", 200), set("log.flush.offset.checkpoint.interval.ms", 1<<30))
	l := c.loadBothModes(c.Brokers[:1])
	for _, b := range c.Brokers { // the leader first, and each that takes its place
		for _, mode := range commitModes {
			flipBit(t, segmentFiles(t, b, mode, ".log")[0], 65)
		}
		eventually(t, "the damaged replicas are set aside", func() bool {
			folders, err := filepath.Glob(filepath.Join(b.DataDir, "stray", "*", "*-0"))
			return err == nil && len(folders) == len(commitModes)
		})
		l.awaitAll(launch.InSync)
		l.progress()
	}
	for i, harm := range []func(dir string){
		func(dir string) { flipBit(t, filepath.Join(dir, "checkpoint"), 30) },
		func(dir string) { check(t, os.Truncate(filepath.Join(dir, "journal.0"), 5000)) },
	} {
		b := c.Brokers[i]
		b.Kill()
		harm(b.DataDir)
		c.start(b)
		if !logged(b, "rebuilt from its files") {
			t.Errorf("broker %d does not report its damage", b.ID)
		}
		l.awaitAll(launch.InSync)
		l.progress()
	}
	l.verify()
	for _, b := range c.Brokers {
		if logged(b, "truncating a replica", "emptying a replica") {
			t.Errorf("broker %d has given up committed records", b.ID)
		}
		check(t, b.Stop())
		weirPrints(t, "dump", "--verify", b.DataDir)
	}
}
