package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/testsize"
)

func TestDamageIsNeverTakenForATail(t *testing.T) {
	last := pathOf(3, logSuffix)
	metadata := filepath.Join(dataDir, "t-0", partitionFile)
	for name, c := range map[string]struct {
		harm     func(*rig)
		path     string
		position int
	}{
		"flipped":          {func(r *rig) { r.flip(last, largeBytes+100) }, last, largeBytes},
		"cut in a batch":   {func(r *rig) { r.write(last, r.read(last)[:largeBytes+9]) }, last, largeBytes},
		"cut after one":    {func(r *rig) { r.write(last, r.read(last)[:largeBytes]) }, last, largeBytes},
		"last one missing": {func(r *rig) { r.remove(last) }, last, 0},
		"another topic's":  {func(r *rig) { r.flip(metadata, len(partitionPrefix)) }, metadata, 0},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.topic.SegmentBytes = int64(3 * largeBytes)
				r.fill(4, large)
				_, err := produce(r.partition(1), batchOf(small, 0))
				r.must(errors.Join(err, r.store.Checkpoint()))
				r.fill(2, large)
				pass(markDelay)
				r.crash(memdisk.Nothing)
				c.harm(r)
				before := r.tree("t-0")
				r.must(r.open())
				for range 2 {
					_, err = r.log.Offsets()
					wantDamage(r, err, c.path, c.position)
					_, err = produce(r.log, batchOf(small, 0))
					wantDamage(r, err, c.path, c.position)
					equal(r, "logged", r.logged(c.path), true)
					equal(r, "files", r.tree("t-0"), before)
					r.log = r.partition(1)
					r.holds(0, 1)
					r.restart()
				}
			})
		})
	}
}

// Once it is on record as a flaw, it no longer keeps the log from taking writes.
func TestMissingSegmentIsDamage(t *testing.T) {
	withRig(t, func(r *rig) {
		all := r.mixed(6)
		r.must(r.store.Close())
		r.remove(all[0].path)
		r.must(r.open())
		_, err := r.log.Offsets()
		wantDamage(r, err, all[0].path, 0)
		r.restart()
		r.serves(all, all[:4]...)
		r.fill(1, small)
	})
}

func TestOffsetThatRisesToWhatWasSyncedIsNoTail(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(7, large)
		pass(markDelay)
		r.crash(memdisk.Nothing)
		r.flipBit(pathOf(0, logSuffix), 4*largeBytes+7, 2)
		r.must(r.open())
		_, err := r.log.Offsets()
		wantDamage(r, err, pathOf(0, logSuffix), 4*largeBytes)
	})
}

func TestReplayDoesNotHideALoss(t *testing.T) {
	withRig(t, func(r *rig) {
		path := pathOf(0, logSuffix)
		r.fill(3, small)
		r.must(r.store.Checkpoint())
		r.fill(1, small)
		r.crash(memdisk.Nothing)
		r.write(path, r.read(path)[:smallBytes])
		r.must(r.open())
		_, err := r.log.Offsets()
		wantDamage(r, err, path, smallBytes)
	})
}

func TestDamageToWhatRecoveryKeptIsNoTail(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.Fsync = config.FsyncNever
		r.fill(3, small)
		r.reboot(memdisk.All)
		r.crash(memdisk.Nothing)
		r.flip(pathOf(0, logSuffix), 2*smallBytes+100)
		r.must(r.open())
		_, err := r.log.Offsets()
		wantDamage(r, err, pathOf(0, logSuffix), 2*smallBytes)
	})
}

func TestDamagedLogKeepsWhatTheJournalHad(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = int64(2 * smallBytes)
		r.fill(3, small)
		r.must(r.store.Checkpoint())
		r.fill(1, small)
		r.crash(memdisk.Nothing)
		copied := r.read(pathOf(0, logSuffix))
		r.remove(pathOf(0, logSuffix))
		r.must(r.open())
		equal(r, "damaged", r.log.Damaged(), true)
		r.crash(memdisk.Nothing)
		r.write(pathOf(0, logSuffix), copied)
		r.must(r.open())
		r.holds(0, 4)
	})
}

func TestJournalsAppendsOutliveDamageBeforeThem(t *testing.T) {
	withRig(t, func(r *rig) {
		r.mixed(2)
		r.must(r.store.Checkpoint())
		all := r.mixed(1)
		r.crash(memdisk.Nothing)
		r.write(all[0].path, all[0].Batch)
		r.must(r.open())
		r.log.ReadAround()
		r.serves(all, all[1])
		r.reboot(memdisk.Nothing)
		r.serves(all, all[1])
	})
}

func TestRecoveryBlamesExactlyTheBatchWithAFlippedBit(t *testing.T) {
	t.Parallel()
	withRig(t, func(r *rig) {
		all := r.crashedTail()
		for _, p := range all[2:] {
			for _, at := range []int{7, 11, 14, 80, 0, 4, 9, 12, 16, 18}[:testsize.Pick(4, 10)] {
				for _, bit := range []byte{64, 128, 1, 2, 4, 8, 16, 32}[:testsize.Pick(1, 8)] {
					r.onCopy(func() {
						r.flipBit(p.path, p.position+at, bit)
						r.verifies(p.path, p.flaw())
						r.must(r.open())
						equal(r, fmt.Sprint("damaged at byte ", at), r.log.Damaged(), true)
						r.log.ReadAround()
						r.serves(all, p)
					})
				}
			}
		}
	})
}

func TestTransactionThatMayHaveLostItsMarkerIsNeverStable(t *testing.T) {
	withRig(t, func(r *rig) {
		r.storage.JournalMaxAppendBytes = 0
		r.restart()
		r.fill(1, small)
		r.begin(1, 0, 0)
		r.finish(1, 0, false)
		r.begin(1, 0, 1)
		r.finish(1, 0, true)
		pass(markDelay)
		r.crash(memdisk.Nothing)
		marker := r.stored()[2]
		r.flip(marker.path, marker.position+70)
		r.must(r.open())
		r.log.ReadAround()
		r.log.SetCommitted(5)
		equal(r, "last stable offset", r.log.LastStable(), 1)
	})
}
