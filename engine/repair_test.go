package engine

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire/record"
)

// crashedTail leaves batches that are known to be synced, and that no state and no journal has.
func (r *rig) crashedTail() []placed {
	r.storage.JournalMaxAppendBytes = 0
	r.restart()
	r.mixed(2)
	r.must(r.store.Checkpoint())
	all := r.mixed(9)
	pass(markDelay)
	r.crash(memdisk.Nothing)
	return all
}

// onCopy runs a test on a copy of a stopped rig's disk.
func (r *rig) onCopy(test func()) {
	original := r.disk.Crash(memdisk.All, 0)
	r.disk = original.Crash(memdisk.All, 0)
	test()
	r.abandon()
	r.disk = original.Crash(memdisk.All, 0)
}

func (r *rig) repair(partitions ...string) string {
	r.Helper()
	r.abandon()
	losses, err := Repair(r.options(), partitions)
	r.must(err)
	if output, err := r.verified(dataDir); err != nil {
		r.Fatalf("after a repair: %v\n%s", err, output)
	}
	r.disk = r.disk.Crash(memdisk.Nothing, 0)
	r.must(r.open())
	return fmt.Sprint(losses)
}

// lacks checks that the log reads through to its end, takes writes, and has all but the lost batches.
func (r *rig) lacks(all []placed, lost ...placed) {
	r.Helper()
	got, err := readFrom(r.log, 0)
	r.must(err)
	equal(r, "last offset", got[len(got)-1].LastOffset(), all[len(all)-1].LastOffset())
	got = slices.DeleteFunc(got, func(b record.Batch) bool { return b.Count() == 0 })
	want := slices.DeleteFunc(slices.Clone(all), func(p placed) bool {
		return slices.ContainsFunc(lost, func(l placed) bool { return l.BaseOffset() == p.BaseOffset() })
	})
	if !slices.EqualFunc(got, want, func(b record.Batch, p placed) bool { return bytes.Equal(b, p.Batch) }) {
		r.Fatalf("the log has %d batches, want %d as they were stored", len(got), len(want))
	}
	equal(r, "the next offset", r.add(batchOf(small, 0)).Base, all[len(all)-1].LastOffset()+1)
}

func lossOf(lost ...placed) string {
	return fmt.Sprint([]Loss{{"t-0", lost[0].BaseOffset(), lost[len(lost)-1].LastOffset()}})
}

func TestRecoveryBlamesExactlyTheBatchWithAFlippedBit(t *testing.T) {
	t.Parallel()
	withRig(t, func(r *rig) {
		all := r.crashedTail()
		for _, p := range all[2:] {
			for _, at := range []int{7, 11, 14, 80, 0, 4, 9, 12, 16, 18}[:size(4, 10)] {
				for _, bit := range []byte{64, 128, 1, 2, 4, 8, 16, 32}[:size(1, 8)] {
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

// An epoch that has risen would outrank every healthy replica in elections, even after a truncation.
func TestRecoveryTakesNoFlippedEpochFromAnUnsyncedTail(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.Fsync = config.FsyncNever
		r.fill(1, small)
		r.must(r.store.Checkpoint())
		r.fill(3, small)
		all := r.stored()
		r.crash(memdisk.All)
		for _, p := range all[1:3] {
			for at := 12; at < 16; at++ {
				r.onCopy(func() {
					r.flip(p.path, p.position+at)
					r.must(r.open())
					equal(r, "last epoch", r.offsets().LastEpoch, 0)
					equal(r, "end", r.offsets().End, p.BaseOffset())
					equal(r, "the cut is logged", r.logged("out of step"), true)
				})
			}
		}
	})
}

// harms are ways to lose whole runs of crashedTail's batches.
var harms = map[string]func(r *rig, all []placed) (lost []placed){
	"an old batch":      func(r *rig, all []placed) []placed { r.flip(all[0].path, 70); return all[:1] },
	"a late batch":      func(r *rig, all []placed) []placed { r.flip(all[6].path, all[6].position+70); return all[6:7] },
	"the first segment": func(r *rig, all []placed) []placed { r.remove(all[0].path); return all[:4] },
	"a middle segment":  func(r *rig, all []placed) []placed { r.remove(all[4].path); return all[4:8] },
	"the last segment":  func(r *rig, all []placed) []placed { r.remove(all[8].path); return all[8:] },
	"the folder":        func(r *rig, all []placed) []placed { r.remove(filepath.Dir(all[0].path)); return all },
	"a cut in a batch": func(r *rig, all []placed) []placed {
		r.write(all[9].path, r.read(all[9].path)[:all[9].position+70])
		return all[9:]
	},
	"a cut after one": func(r *rig, all []placed) []placed {
		r.write(all[1].path, r.read(all[1].path)[:all[1].position])
		return all[1:4]
	},
}

func TestDamagedLogIsReadAroundAndRepaired(t *testing.T) {
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				all := r.crashedTail()
				lost := harm(r, all)
				for range 2 {
					r.must(r.open())
					r.scrub()
					if r.log.ReadAround(); len(lost) < len(all) {
						r.serves(all, lost...)
					}
					r.must(r.store.Close())
				}
				equal(r, "losses", r.repair(), lossOf(lost...))
				r.lacks(all, lost...)
				equal(r, "losses of a second repair", r.repair(), "[]")
			})
		})
	}
}

func TestRepairCanBeCutShortAnywhere(t *testing.T) {
	t.Parallel()
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				all := r.crashedTail()
				lost := harm(r, all)
				for after, struck := size(len(name)%13, 0), true; struck; after += size(13, 1) {
					r.onCopy(func() {
						cut := &fault{kinds: changes, err: memdisk.ErrDown, after: after}
						r.disk.SetHook(cut.hook)
						_, _ = Repair(r.options(), nil)
						struck, r.disk = cut.struck.Load(), r.disk.Crash(memdisk.Some, uint64(after))
						r.repair()
						r.lacks(all, lost...)
					})
				}
			})
		})
	}
}

func TestRepairKeepsTheDamagedBytes(t *testing.T) {
	withRig(t, func(r *rig) {
		p := r.mixed(3)[1]
		r.flip(p.path, p.position+70)
		damaged := r.read(p.path)[p.position:][:len(p.Batch)]
		r.repair("t-0")
		equal(r, "kept", string(r.strayFile(fmt.Sprint(filepath.Base(p.path), ".", p.position))), string(damaged))
	})
}

func TestRepairKeepsAnAbortedTransactionAborted(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin(1, 0, 0)
		r.finish(1, 0, false)
		r.begin(1, 0, 1)
		r.finish(1, 0, true)
		marker := r.stored()[1]
		r.flip(marker.path, marker.position+70)
		equal(r, "losses", r.repair(), lossOf(marker))
		r.remove(pathOf(0, ".txnindex"))
		r.restart()
		r.aborted(0, 4, true, AbortedTxn{1, 0})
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

func TestIndexIsNotRebuiltWithoutALostAbortMarker(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin(1, 0, 0)
		r.finish(1, 0, false)
		r.fill(1, small)
		r.restart()
		marker := r.stored()[1]
		r.flip(marker.path, marker.position+70)
		r.flip(pathOf(0, ".txnindex"), 5)
		_ = r.store.scrub(everything) // it cannot mend the index
		_, err := r.log.Aborted(0, 1, true)
		wantDamage(r, err, marker.path, marker.position)
	})
}

func TestRepairIsNotBlindInACluster(t *testing.T) {
	withRig(t, func(r *rig) {
		all := r.mixed(3)
		r.must(r.store.Bind("cluster", true))
		_, err := Repair(r.options(), []string{"t-0"})
		wantMessage(r, err, "stop its broker")
		r.must(r.store.Close())
		r.flip(all[0].path, 70)
		before := r.tree("")
		_, err = Repair(r.options(), nil)
		wantMessage(r, err, "belongs to a cluster")
		equal(r, "files", r.tree(""), before)
		_, err = Repair(r.options(), []string{"t-0", "t-1"})
		wantMessage(r, err, `no partition "t-1"`)
		equal(r, "losses", r.repair("t-0"), lossOf(all[0]))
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

func TestNoCrashPassesForDamage(t *testing.T) {
	t.Parallel()
	sweepSeeds(t, 17, changes, memdisk.ErrDown, func(w *world, f *fault) {
		w.disk.SetHook(f.hook)
		_ = w.playUntil(f)
		w.crash(memdisk.Some)
		if names, _ := w.disk.List(dataDir); slices.Contains(names, identityFile) {
			var output bytes.Buffer
			err := verify(w.disk, &output, dataDir, DumpOptions{})
			require(err == nil, "%v\n%s", err, &output)
		}
		w.recover(memdisk.All)
		w.store.settings.Disk.ScrubBytesPerSecond = unpaced
		requireNoError("scrub", w.store.scrub(everything))
		require(!slices.ContainsFunc(w.store.Logs(), (*Log).Flawed), "the scrub finds flaws")
	})
}
