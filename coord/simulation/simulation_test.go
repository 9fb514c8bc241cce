package simulation

import (
	"flag"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/testsize"
)

var onlySeed = flag.Uint64("seed", 0, "run only this seed, and print what happens")

// situations are the hard cases that the runs must reach.
var situations = []string{
	"a change cut short", "a commit by a deposed leader", "a damaged log replaced", "a flawed log given up", "a hand-over", "a hand-over declined",
	"a lagging follower dropped", "a late reply ignored", "a log started over", "a log truncated", "a proposal refused",
	"a reassignment cancelled", "a reassignment completed", "a reassignment retargeted", "a switch of commit mode",
	"all brokers down under a relaxed policy", "an election by majority", "an election during a reassignment",
	"an election with an eligible replica", "an election with no trusted replica", "an unclean election",
	"an unsynced tail lost", survivedLoss,
}

const (
	survivedLoss = "durable records destroyed on some replicas, and none lost"
	keptAll      = "records committed, and none excused"
)

func brokerSettings(t *testing.T) *config.Broker {
	t.Helper()
	settings, err := config.ParseBroker(config.Values{"broker.rebuild.delay.ms": "2500"})
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestSimulation(t *testing.T) {
	settings := brokerSettings(t)
	if *onlySeed != 0 {
		w := newWorld(*onlySeed, settings, intact)
		w.trace = t.Logf
		if err := w.run(); err != nil {
			t.Fatal(err)
		}
		return
	}
	seeds := testsize.Pick(2000, 300_000)

	var mu sync.Mutex
	var wg sync.WaitGroup
	runsWith, failures, workers := map[string]int{}, 0, runtime.GOMAXPROCS(0)
	for worker := range workers {
		wg.Go(func() {
			for seed, goOn := 1+worker, true; seed <= seeds && goOn; seed += workers {
				w := newWorld(uint64(seed), settings, intact)
				err := w.run()
				if h := w.histories[0]; h.excused == math.MaxInt64 && len(h.committed) > 2 {
					if w.seen[keptAll]++; len(h.losses) > 0 {
						w.seen[survivedLoss]++
					}
				}
				mu.Lock()
				for situation := range w.seen {
					runsWith[situation]++
				}
				if err != nil {
					t.Errorf("-seed %d: %v", seed, err)
					failures++
				}
				goOn = failures < 10
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	if t.Failed() {
		return
	}

	want := func(situation string, least int) {
		if t.Logf("%6d runs with %s", runsWith[situation], situation); runsWith[situation] < least {
			t.Errorf("fewer than %d runs with %s", least, situation)
		}
	}
	want(keptAll, seeds*2/3)
	for _, situation := range situations {
		want(situation, seeds/400)
	}
}

func TestSimulationFailsWithoutASafeguard(t *testing.T) {
	settings := brokerSettings(t)
	for _, test := range []struct {
		safeguard string
		sabotage  sabotage
		temper    func(*world) // makes a rare case likely
	}{
		{"epoch truncation", noEpochTruncation, func(*world) {}},
		{"the election rule", noElectionRule, func(*world) {}},
		{"declared losses", noLosses, func(*world) {}},
		{"vouching", noVouching, func(w *world) {
			w.writes, w.syncs, w.slow, w.faultRate = 5, 90, 0, 50
			w.faults = []fault{atLeader((*world).fenceLive), atLeader(isolate)}
		}},
		{"a sync before voting", noSyncToVote, func(w *world) {
			w.relaxed, w.writes, w.syncs, w.slow, w.faultRate = false, 80, 5, 0, 25
			w.faults = []fault{atLeader(cutPower), (*world).fenceLive}
		}},
		{"a sync of each epoch's first batch", noSyncOfEpochs, func(w *world) {
			w.relaxed, w.writes, w.syncs, w.slow, w.faultRate = true, 40, 15, 5, 5
			w.faults = []fault{failTwiceThenBlackOut}
		}},
	} {
		t.Run(test.safeguard, func(t *testing.T) {
			run := func(seed uint64, s sabotage) error {
				w := newWorld(seed, settings, s)
				test.temper(w)
				return w.run()
			}
			for seed := range uint64(20_000) {
				// Only lost or differing records count: a cluster that is merely stuck proves nothing.
				if err := run(seed, test.sabotage); err != nil && strings.Contains(err.Error(), "offset") {
					if t.Logf("seed %d: %v", seed, err); run(seed, intact) != nil {
						t.Error("the run goes wrong with the safeguard too")
					}
					return
				}
			}
			t.Error("no run went wrong")
		})
	}
}

func TestSeedRepeatsItsRun(t *testing.T) {
	settings := brokerSettings(t)
	trace := func(seed uint64) string {
		var text strings.Builder
		w := newWorld(seed, settings, intact)
		w.trace = func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
		fmt.Fprint(&text, w.run(), w.seen, w.rand.Uint64())
		return text.String()
	}
	for seed := range uint64(20) {
		if first, second := trace(seed), trace(seed); first != second {
			t.Errorf("seed %d ran in two ways:\n%s\n%s", seed, first, second)
		}
	}
}
