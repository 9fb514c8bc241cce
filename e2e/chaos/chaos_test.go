//go:build e2e && linux

package chaos

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/internal/testsize"
)

var (
	seeds    = flag.String("seeds", testsize.Pick("1", "1-30"), "the seeds to try, as N or FIRST-LAST")
	duration = flag.Duration("duration", testsize.Pick(20*time.Second, 2*time.Minute), "how long each seed's faults go on")
	together = flag.Int("together", 4, "how many seeds run side by side")
	cuts     = flag.Int("cuts", testsize.Pick(3, 50), "how often the power is cut on default settings")
)

const (
	sessionTimeout = 2 * time.Second // of a broker in ZooKeeper
	memberTimeout  = 5 * time.Second // of a member in its group
)

// clusterSettings make all that a cluster does in hours happen within a trial. Odd seeds commit on a
// majority, and even ones on the ISR.
func clusterSettings(seed uint64) []string {
	return []string{
		"commit.quorum=" + []string{"isr", "majority"}[seed%2],
		"min.insync.replicas=2", // as by default, but also while a partition has two replicas
		fmt.Sprint("zookeeper.session.timeout.ms=", sessionTimeout.Milliseconds()),
		"replica.lag.time.max.ms=3000",
		"leader.imbalance.check.interval.seconds=3",
		"follower.replication.throttled.rate=2000000", // so that moves are under way when other faults come
		"log.journal.bytes=2097152",
		"log.flush.offset.checkpoint.interval.ms=7000",
		"log.segment.bytes=1048576",
		"log.retention.check.interval.ms=500",
		"log.cleaner.backoff.ms=500",
		"log.scrub.interval.ms=10000",
		"log.roll.ms=10000", // so that the coordinators' topics are compacted too
		"offsets.topic.num.partitions=2",
		"transaction.state.log.num.partitions=2",
		"group.initial.rebalance.delay.ms=0",
		"group.min.session.timeout.ms=1000",
		fmt.Sprint("group.consumer.session.timeout.ms=", memberTimeout.Milliseconds()),
		"group.consumer.heartbeat.interval.ms=500",
		"share.coordinator.state.topic.num.partitions=2",
		fmt.Sprint("group.share.session.timeout.ms=", memberTimeout.Milliseconds()),
		fmt.Sprint("group.share.record.lock.duration.ms=", memberTimeout.Milliseconds()),
		"group.share.heartbeat.interval.ms=1000",
	}
}

func TestChaos(t *testing.T) {
	from, to, ranged := strings.Cut(*seeds, "-")
	if !ranged {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 63)
	last, lastErr := strconv.ParseUint(to, 10, 63)
	if firstErr != nil || lastErr != nil || first > last || *together < 1 || *duration < 20*time.Second {
		t.Fatal("-seeds must be N or FIRST-LAST, -together at least 1, and -duration at least 20s for retention to act")
	}
	possible := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
		if f.root && !isolated {
			t.Logf("left out: %q %s", f.name, needsRoot)
		}
		return f.root && !isolated
	})
	var running errgroup.Group
	running.SetLimit(*together)
	for seed := first; seed <= last; seed++ {
		running.Go(func() error {
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				expectNone(t, try(t, plan{
					seed: seed, weir: *weir, settings: clusterSettings(seed), workloads: workloads,
					schedule: mixed(possible, *duration), scale: int(*duration / (10 * time.Second)),
				}))
			})
			return nil
		})
	}
	must(t, running.Wait())
}

func TestPowerCutsLoseNothingOnDefaultSettings(t *testing.T) {
	cut := powerCutAll
	if !isolated && !testsize.Full() {
		t.Logf("%q %s, so %q stands in", cut.name, needsRoot, killAll.name)
		cut = killAll
	} else {
		requireRoot(t)
	}
	for name, p := range map[string]plan{
		"one node":      {single: true, workloads: []workload{appending, leaderOnly}},
		"three brokers": {workloads: []workload{appending}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p.weir, p.schedule, p.scale = *weir, repeated(cut, *cuts, 0), *cuts
			expectNone(t, try(t, p))
		})
	}
}
