package engine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
)

var largeBytes = len(batchOf(large, 0))

func TestTornTailIsCutAndLogged(t *testing.T) {
	path := pathOf(0, logSuffix)
	for name, tear := range map[string]func(*rig){
		"short":   func(r *rig) { r.write(path, r.read(path)[:3*smallBytes+70]) },
		"flipped": func(r *rig) { r.flip(path, 3*smallBytes+100) },
		"zeros":   func(r *rig) { r.write(path, append(r.read(path)[:3*smallBytes], make([]byte, 500)...)) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.fill(3, small)
				r.topic.Fsync = config.FsyncNever
				r.fill(2, small)
				r.crash(memdisk.All)
				tear(r)
				r.must(r.open())
				r.holds(0, 3)
				equal(r, "logged", r.logged("torn tail"), true)
				equal(r, "file size", len(r.read(path)), 3*smallBytes)
			})
		})
	}
}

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

// tree returns the names and the bytes of a folder's files.
func (r *rig) tree(dir string) string {
	var all strings.Builder
	for _, name := range r.list(dir) {
		if _, err := r.disk.List(filepath.Join(dataDir, dir, name)); err == nil {
			all.WriteString(name + "/" + r.tree(filepath.Join(dir, name)))
		} else {
			all.WriteString(name + ":" + string(r.read(filepath.Join(dataDir, dir, name))))
		}
	}
	return all.String()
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

func TestReadReportsDamageInOldSegments(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = int64(2 * smallBytes)
		r.fill(5, small)
		r.restart()
		r.write(pathOf(0, logSuffix), r.read(pathOf(0, logSuffix))[:10])
		_, err := readFrom(r.log, 0)
		wantDamage(r, err, pathOf(0, logSuffix), 10)
		r.flip(pathOf(2, logSuffix), 16) // the format's version
		_, err = readFrom(r.log, 3)
		wantDamage(r, err, pathOf(2, logSuffix), 0)
	})
}

// liveJournal returns the file that the store is writing.
func (r *rig) liveJournal() string { return journalPath(dataDir, r.store.journal.generation) }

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

func TestIndexesAreRebuilt(t *testing.T) {
	for name, harm := range map[string]func(r *rig, path string){
		"missing": func(r *rig, path string) { r.remove(path) },
		"short":   func(r *rig, path string) { r.write(path, r.read(path)[:5]) },
		"wrong":   func(r *rig, path string) { r.flip(path, 7) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, path := range []string{pathOf(0, ".index"), pathOf(0, ".timeindex"), pathOf(20, ".index"), pathOf(20, ".timeindex")} {
				withRig(t, func(r *rig) {
					r.topic.SegmentBytes = int64(20 * smallBytes)
					r.fill(30, small)
					r.must(r.store.Close())
					want := r.read(path)
					harm(r, path)
					r.must(r.open())
					for offset := range int64(30) {
						match, err := r.log.FindTime(offset, 30)
						r.must(err)
						batches, err := readFrom(r.log, offset)
						r.must(err)
						equal(r, "offsets found", [2]int64{match.Offset, batches[0].BaseOffset()}, [2]int64{offset, offset})
					}
					equal(r, "logged", r.logged("rebuilding"), true)
					r.restart()
					equal(r, "the file is as before", bytes.Equal(r.read(path), want), true)
				})
			}
		})
	}
}

func TestIndexesHaveKafkasFormat(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(r.log.Restart(1000))
		r.fill(5, small)
		r.restart()
		var offsets, times []byte
		for _, relative := range []int{2, 4} {
			offsets = binary.BigEndian.AppendUint64(offsets, uint64(relative<<32|relative*smallBytes))
			times = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(times, uint64(1000+relative)), uint32(relative))
		}
		equal(r, "index", slices.Equal(r.read(pathOf(1000, ".index")), offsets), true)
		equal(r, "time index", slices.Equal(r.read(pathOf(1000, ".timeindex")), times), true)
	})
}

func TestRestartReadsOnlyWhatFollowsTheCheckpoint(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = int64(30 * largeBytes)
		r.fill(100, large)
		r.must(r.store.Checkpoint())
		r.fill(3, large)
		r.reboot(memdisk.Nothing)
		_, read := r.count(memdisk.Read, "t-0/0")
		equal(r, "bytes read after a power cut", read, 3*largeBytes)
		r.restart()
		_, read = r.count(memdisk.Read, "t-0/0")
		journalReads, _ := r.count(memdisk.Read, "journal")
		equal(r, "reads after a clean stop", read+journalReads, 0)
		r.holds(0, 103)
	})
}

func TestCheckpointFollowsEnoughBytes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.storage.CheckpointBytes = 2 * countStep
		r.restart()
		r.fill(500, large)
		r.reboot(memdisk.Nothing)
		if _, read := r.count(memdisk.Read, logSuffix); read > 3*countStep {
			r.Errorf("the restart read %d bytes", read)
		}
	})
}

// A kill that interrupts a truncation leaves it seen but not synced, at one step or another.
func TestRecoverySyncsWhatAKillLeft(t *testing.T) {
	for after, struck := 0, true; struck; after++ {
		withRig(t, func(r *rig) {
			r.topic.SegmentBytes = int64(3 * smallBytes)
			r.fill(5, small)
			r.must(r.store.Checkpoint())
			kill := &fault{kinds: changes, err: memdisk.ErrDown, after: after}
			r.disk.SetHook(kill.hook)
			struck = r.log.Truncate(1) != nil
			r.reboot(memdisk.All)
			end := r.offsets().End
			r.reboot(memdisk.Nothing)
			r.holds(0, end)
		})
	}
}

func TestUnrecordedLogKeepsItsFirstSegment(t *testing.T) {
	for seed := range uint64(100) {
		withRig(t, func(r *rig) {
			r.topic.Fsync, r.topic.SegmentBytes = config.FsyncNever, 1
			r.log.maintainMu.Lock() // keeps the sealed segment from being flushed
			for range 2 {
				_, err := produce(r.log, batchOf(small, 0))
				r.must(err)
			}
			r.must(errors.Join(r.store.syncFile(filepath.Join(r.log.dir, partitionFile)), r.disk.SyncDir(dataDir)))
			r.disk = r.disk.Crash(memdisk.Some, seed)
			r.log.maintainMu.Unlock()
			r.reboot(memdisk.All)
			equal(r, "start", r.offsets().Start, 0)
		})
	}
}
