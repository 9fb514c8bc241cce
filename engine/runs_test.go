package engine

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
)

func (r *rig) beginRun() string {
	r.Helper()
	run, err := r.store.BeginRun()
	r.must(err)
	return run
}

// join starts a run and has it recorded, as a broker does that reaches its controller.
func (r *rig) join() string {
	r.Helper()
	run := r.beginRun()
	r.must(r.store.ConfirmRun())
	return run
}

func (r *rig) lostSince(run string, want TopicSet) {
	r.Helper()
	got, _ := r.store.Losses(run)
	equal(r, "losses", fmt.Sprint(got), fmt.Sprint(want))
}

func TestCrashLosesOnlyRelaxedTopicsUntilThatIsConfirmed(t *testing.T) {
	withRig(t, func(r *rig) {
		run := r.join()
		r.must(r.store.Relax(TopicID{1}))
		r.must(r.store.Relax(TopicID{1}))
		r.reboot(memdisk.Nothing)
		r.beginRun()
		r.lostSince(run, TopicSet{Topics: []TopicID{{1}}})

		r.restart() // a clean stop does not bring back what the crash took
		r.beginRun()
		r.lostSince(run, TopicSet{Topics: []TopicID{{1}}})

		run = r.join()
		r.reboot(memdisk.Nothing)
		r.beginRun()
		r.lostSince(run, TopicSet{})
	})
}

func TestTopicRelaxedBeforeTheRunIsConfirmedStaysSo(t *testing.T) {
	withRig(t, func(r *rig) {
		run := r.beginRun()
		r.must(r.store.Relax(TopicID{1}))
		r.must(r.store.ConfirmRun())
		r.reboot(memdisk.Nothing)
		r.restart() // opened and closed with no run, as by a tool
		r.beginRun()
		r.lostSince(run, TopicSet{Topics: []TopicID{{1}}})
	})
}

func TestCleanStopLosesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.lostSince("", TopicSet{})
		run := r.join()
		r.must(r.store.Relax(TopicID{1}))
		r.restart()
		r.beginRun()
		r.lostSince(run, TopicSet{})
	})
}

func TestManyRelaxedTopicsStandForAll(t *testing.T) {
	withRig(t, func(r *rig) {
		run := r.join()
		for i := range maxListedTopics + 1 {
			r.must(r.store.Relax(TopicID{byte(i)}))
		}
		r.reboot(memdisk.Nothing)
		r.beginRun()
		r.lostSince(run, TopicSet{All: true})
	})
}

func TestFolderThatNeverSawTheRecordedRunHasLostAll(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join()
		oldCopy := r.read(filepath.Join(dataDir, identityFile))
		r.restart()
		run := r.join()
		r.crash(memdisk.All)
		r.write(filepath.Join(dataDir, identityFile), oldCopy)
		r.must(r.open())
		r.beginRun()
		r.lostSince(run, TopicSet{All: true})
	})
}

func TestUnconfirmedRunsAreRememberedWithinABound(t *testing.T) {
	withRig(t, func(r *rig) {
		runs := []string{r.join()}
		for range maxRuns {
			r.reboot(memdisk.Nothing)
			runs = append(runs, r.beginRun())
		}
		r.lostSince(runs[0], TopicSet{All: true})
		for _, run := range runs[1:] { // the controller may have recorded any of them
			r.lostSince(run, TopicSet{})
		}
	})
}

func TestDamagedLogIsReportedAsLostAndSetAsideWhole(t *testing.T) {
	withRig(t, func(r *rig) {
		run := r.join()
		r.fill(3, small)
		r.must(r.store.Close())
		r.crash(memdisk.Nothing)
		remains := r.read(pathOf(0, logSuffix))[:small]
		r.write(pathOf(0, logSuffix), remains)
		r.must(r.open())
		_, damaged := r.store.Losses(run)
		equal(r, "damaged", fmt.Sprint(damaged), fmt.Sprint([]Name{r.log.Name()}))

		r.must(r.store.SetAside(r.log))
		r.log = r.partition(0)
		r.fill(1, small)
		r.reboot(memdisk.Nothing)
		r.holds(0, 1)
		_, damaged = r.store.Losses(run)
		equal(r, "damaged afterwards", len(damaged), 0)
		aside := filepath.Join(dataDir, strayFolder, r.list(strayFolder)[0], "t-0")
		equal(r, "what was set aside is whole", slices.Equal(r.read(segmentPath(aside, 0, logSuffix)), remains), true)
	})
}
