package engine

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/coder"
	"github.com/weir-mq/weir/internal/testsize"
)

// historyHarms spoil the history of a store that has crashed after some small appends.
var historyHarms = map[string]func(r *rig, journal string){
	"checkpoint flipped": func(r *rig, _ string) { r.flip(filepath.Join(dataDir, checkpointFile), 20) },
	"checkpoint cut":     func(r *rig, _ string) { r.write(filepath.Join(dataDir, checkpointFile), nil) },
	"checkpoint missing": func(r *rig, _ string) { r.remove(filepath.Join(dataDir, checkpointFile)) },
	"journal flipped":    func(r *rig, journal string) { r.flip(journal, blockAlign+50) },
	"journal cut":        func(r *rig, journal string) { r.write(journal, r.read(journal)[:blockAlign]) },
	"journal missing":    func(r *rig, journal string) { r.remove(journal) },
}

func TestLostHistoryIsRebuiltFromTheFiles(t *testing.T) {
	for name, harm := range historyHarms {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.mixed(5)
				r.must(r.store.Checkpoint())
				all, journal := r.mixed(5), r.liveJournal()
				r.crash(memdisk.All)
				harm(r, journal)
				r.onCopy(func() { // a single node waits for its operator
					_, err := r.verified(dataDir)
					wantMessage(r, err, "damaged in one place")
					before := r.tree("")
					wantMessage(r, r.open(), "run weir repair")
					equal(r, "files", r.tree(""), before)
					equal(r, "losses", r.repair(), "[]")
					r.keeps(all)
				})
			})
		})
	}
}

func TestBrokerOfAClusterComesBackIncompleteWhereverItsStartIsCut(t *testing.T) {
	t.Parallel()
	for name, harm := range historyHarms {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.must(r.store.Bind("cluster", true))
				run := r.join()
				all, journal := r.mixed(5), r.liveJournal()
				r.must(r.log.Sync())
				r.crash(memdisk.Nothing)
				harm(r, journal)
				for after, struck := 0, true; struck; after += testsize.Pick(7, 1) {
					r.onCopy(func() {
						cut := &fault{kinds: changes, err: memdisk.ErrDown, after: after}
						r.disk.SetHook(cut.hook)
						r.store, _ = Open(r.options())
						struck = cut.struck.Load()
						r.reboot(memdisk.Some)
						r.beginRun()
						r.lostSince(run, TopicSet{All: true})
						r.keeps(all)
					})
				}
			})
		})
	}
}

func TestWhatOnlyALostJournalBlockHadIsReportedExactly(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(2, small)
		r.must(r.store.Checkpoint())
		r.fill(4, small)
		all, journal := r.stored(), r.liveJournal()
		r.crash(memdisk.Nothing)
		r.flip(journal, blockAlign+50)
		equal(r, "losses", r.repair(), lossOf(all[3]))
		r.keeps(all, all[3])
		equal(r, "the journal is kept", strings.Contains(r.tree(strayFolder), filepath.Base(journal)), true)
	})
}

func TestWithoutAHistoryNoDamageIsTakenForATail(t *testing.T) {
	for _, victim := range []int{1, 3} {
		withRig(t, func(r *rig) {
			r.must(r.store.Bind("cluster", true))
			r.fill(4, small)
			all := r.stored()
			r.must(r.store.Close())
			r.flip(all[victim].path, all[victim].position+70)
			r.remove(filepath.Join(dataDir, checkpointFile))
			r.must(r.open())
			r.restart()
			r.log.ReadAround()
			r.serves(all, all[victim])
			equal(r, "losses", r.repair("t-0"), lossOf(all[victim]))
		})
	}
}

// The block with the state that cancels the old appends is the one that is lost.
func TestLostTruncationLetsNoOldAppendOverwriteANewOne(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(r.log.Restart(0))
		r.must(r.store.Checkpoint())
		r.fill(3, small)
		r.must(r.log.Truncate(1))
		r.fill(3, small/2)
		all, journal := r.stored(), r.liveJournal()
		r.crash(memdisk.All)
		r.flip(journal, 3*blockAlign+20)
		equal(r, "losses", r.repair(), "[]")
		r.keeps(all)
	})
}

func TestDeletedRecordsStayDeletedWithoutTheJournal(t *testing.T) {
	withRig(t, func(r *rig) {
		all := r.mixed(10)
		r.must(r.log.DeleteBefore(all[5].BaseOffset()))
		r.must(r.store.Checkpoint())
		journal := r.liveJournal()
		r.crash(memdisk.All)
		r.remove(journal)
		r.repair()
		equal(r, "start", r.offsets().Start, all[5].BaseOffset())
		r.serves(all[5:])
	})
}

// Format 1 lets a folder do without the fields that end a checkpoint and a state, and without the epoch in a mark.
func TestOptionalFieldsMayBeAbsent(t *testing.T) {
	withRig(t, func(r *rig) {
		all, path := r.mixed(10), filepath.Join(dataDir, checkpointFile)
		r.must(r.store.Close())
		p, err := readCheckpoint(r.disk, path)
		r.must(err)
		p.States[0] = p.States[0][:len(p.States[0])-1-len(r.segments())]
		p.JournalBytes, p.Clean = 0, false
		data := coder.Append([]byte(checkpointMagic), p.code)
		r.write(path, sealed(data[:len(data)-1]))
		r.must(r.open())
		r.scrub()
		r.keeps(all)

		state := logState{SyncedEpoch: 7}
		state.reach([]journalEntry{{Synced: 5}}, true)
		equal(r, "the epoch of a mark without one", state.SyncedEpoch, NoEpoch)
	})
}

func TestDamagedJournalOrCheckpointStopsTheStart(t *testing.T) {
	checkpoint := filepath.Join(dataDir, checkpointFile)
	for name, harm := range map[string]func(r *rig, journal string) (path string, position int){
		"checkpoint flipped": func(r *rig, _ string) (string, int) { r.flip(checkpoint, 20); return checkpoint, 0 },
		"checkpoint missing": func(r *rig, _ string) (string, int) { r.remove(checkpoint); return checkpoint, 0 },
		"journal missing":    func(r *rig, journal string) (string, int) { r.remove(journal); return journal, 0 },
		"block flipped":      func(r *rig, journal string) (string, int) { r.flip(journal, blockAlign+50); return journal, blockAlign },
		"generation flipped": func(r *rig, journal string) (string, int) { r.flip(journal, blockAlign+9); return journal, blockAlign },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.fill(3, small)
				journal := r.liveJournal()
				r.crash(memdisk.All)
				path, position := harm(r, journal)
				before := r.tree("")
				for range 2 {
					wantDamage(r, r.open(), path, position)
					equal(r, "files", r.tree(""), before)
				}
			})
		})
	}
}

func TestLastJournalBlock(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(3, small)
		path := r.liveJournal()
		r.crash(memdisk.Nothing)
		r.flip(path, 2*blockAlign+50)
		r.must(r.open())
		r.holds(0, 2)
		equal(r, "logged", r.logged("torn tail of the journal"), true)
	})
	withRig(t, func(r *rig) { // it cannot be torn if the next generation has begun
		r.fill(3, small)
		path := r.liveJournal()
		r.store.journal.advance(r.store.checkpointedGeneration)
		r.fill(1, small)
		r.crash(memdisk.Nothing)
		r.flip(path, 2*blockAlign+50)
		wantDamage(r, r.open(), path, 2*blockAlign)
	})
}
