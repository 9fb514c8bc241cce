package engine

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/wire/record"
)

// A placed batch is one as it was stored.
type placed struct {
	record.Batch
	path     string
	position int
}

func (p placed) flaw() Flaw {
	return Flaw{p.BaseOffset(), p.LastOffset() + 1, int64(p.position), int64(p.position + len(p.Batch))}
}

// mixed fills partition 0 with segments of four batches of three records, under a new epoch every
// third batch. Each is too large for the journal if the storage takes none.
func (r *rig) mixed(batches int) []placed {
	r.Helper()
	batch := record.Build(record.BuildOptions{}, slices.Repeat([]record.Record{{Value: []byte("value")}}, 3)...)
	r.topic.SegmentBytes, r.topic.IndexIntervalBytes = int64(4*len(batch)), 100
	r.log.Configure(&r.topic, nil)
	for range batches {
		epoch := 17 + 20*int32(r.offsets().End/9)
		_, err := appendAll(r.log, []Entry{{Batch: slices.Clone(batch)}}, func(e []Entry) (int, error) { return r.log.Append(e, epoch, 0) })
		r.must(err)
		synctest.Wait()
	}
	r.log.SetCommitted(r.offsets().End)
	return r.stored()
}

func (r *rig) stored() (all []placed) {
	for _, base := range r.segments() {
		path := pathOf(base, logSuffix)
		data := r.read(path)
		for rest := data; len(rest) > 0; {
			b, after, err := record.Split(rest)
			r.must(err)
			all, rest = append(all, placed{b, path, len(data) - len(rest)}), after
		}
	}
	return all
}

func everything(string, int64) bool { return true }

func (r *rig) scrub() {
	r.Helper()
	r.store.settings.Disk.ScrubBytesPerSecond = unpaced
	r.must(r.store.scrub(everything))
}

func (r *rig) flaws() string {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	return fmt.Sprint(r.log.flaws())
}

// serves checks that a read from any offset gives the batches as they were stored, up to the lost
// ones, and that a read of those names their offsets.
func (r *rig) serves(all []placed, lost ...placed) {
	r.Helper()
	var flaw Flaw
	if len(lost) > 0 {
		flaw.From, flaw.To = lost[0].BaseOffset(), lost[len(lost)-1].LastOffset()+1
	}
	for i, p := range all {
		var want []record.Batch
		for _, next := range all[i:] {
			if flaw.From <= next.BaseOffset() && next.BaseOffset() < flaw.To {
				break
			}
			want = append(want, next.Batch)
		}
		got, err := readFrom(r.log, p.LastOffset())
		met, _ := errors.AsType[Flaw](err)
		if p.BaseOffset() >= flaw.To {
			r.must(err)
		} else if met.From != flaw.From || met.To != flaw.To {
			r.Fatalf("a read from %d ends in %v, want %v", p.LastOffset(), err, flaw)
		}
		if !slices.EqualFunc(got, want, func(a, b record.Batch) bool { return bytes.Equal(a, b) }) {
			r.Fatalf("a read from %d gives %d batches, want %d as they were stored", p.LastOffset(), len(got), len(want))
		}
	}
}

// verified runs the offline check, which must change nothing.
func (r *rig) verified(path string) (output string, err error) {
	var out strings.Builder
	r.disk.SetHook(func(op memdisk.Op) error {
		if slices.Contains(changes, op.Kind) {
			r.Errorf("the offline check does a %v", op)
		}
		return nil
	})
	defer r.disk.SetHook(r.hook)
	err = verify(r.disk, &out, path, DumpOptions{})
	return out.String(), err
}

func (r *rig) verifies(path string, lost Flaw) {
	r.Helper()
	output, err := r.verified(dataDir)
	want := fmt.Sprintf("path=%s position=%d ", path, lost.Position)
	if offsets := fmt.Sprintf(" first_offset=%d last_offset=%d\n", lost.From, lost.To-1); err == nil ||
		!strings.Contains(output, want) || !strings.Contains(output, offsets) {
		r.Fatalf("the offline check printed %q (%v), want %q and %q", output, err, want, offsets)
	}
}

// bitsOf returns the bits to flip in a byte of a batch: all, where no CRC helps and a small change is likeliest to pass.
func bitsOf(at int) []byte {
	if at == 7 || at == 15 || at < size(0, 16) {
		return []byte{1, 2, 4, 8, 16, 32, 64, 128}
	}
	return []byte{1 << (at % 8)}
}

func (r *rig) flipBit(path string, position int, bit byte) {
	data := r.read(path)
	data[position] ^= bit
	r.write(path, data)
}

func TestScrubBlamesExactlyTheBatchWithAFlippedBit(t *testing.T) {
	t.Parallel()
	withRig(t, func(r *rig) {
		all := r.mixed(11)
		r.restart()
		for _, p := range all {
			for at := 0; at < len(p.Batch); at += 1 + at/21*size(9, 0) {
				for _, bit := range bitsOf(at) {
					r.flipBit(p.path, p.position+at, bit)
					r.scrub()
					equal(r, fmt.Sprintf("flaws with bit %d of byte %d flipped", bit, at), r.flaws(), fmt.Sprint([]*DamageError{p.flaw().in(p.path)}))
					r.serves(all, p)
					r.flipBit(p.path, p.position+at, bit)
					r.scrub()
					r.forget()
				}
			}
		}
		r.serves(all)
	})
}

func TestScrubFindsAFileCutAnywhereOrGone(t *testing.T) {
	withRig(t, func(r *rig) {
		all := r.mixed(11)
		r.restart()
		for _, segment := range [][]placed{all[:4], all[4:8], all[8:]} {
			path := segment[0].path
			whole := r.read(path)
			for length := 0; length < len(whole); length += size(len(all[0].Batch)/3, 1) {
				r.write(path, whole[:length])
				r.scrub()
				r.serves(all, segment[length/len(all[0].Batch):]...)
			}
			r.remove(path)
			r.scrub()
			r.serves(all, segment...)
			r.write(path, whole)
			r.store.sweep()
			r.store.sweep()
			r.scrub()
			r.serves(all)
		}
	})
}

func TestOffsetThatHasFallenIsNeverPassedOver(t *testing.T) {
	withRig(t, func(r *rig) {
		all := r.mixed(11)
		r.restart()
		for _, p := range all[1:] {
			bit := byte(p.BaseOffset() & -p.BaseOffset())
			r.flipBit(p.path, p.position+7, bit)
			if slice, err := r.log.Read(Query{Offset: p.LastOffset(), Limit: 99, MaxBytes: 999, MayBlock: true}); !isDamage(err) {
				r.Fatalf("a read of offset %d gives %+v, %v", p.LastOffset(), slice, err)
			}
			pass(time.Second)
			r.serves(all, p) // the read has had the segment checked
			r.flipBit(p.path, p.position+7, bit)
			r.scrub()
		}
	})
}

func TestScrubOfACompactedLog(t *testing.T) {
	withCompaction(t, func(r *rig) {
		for i := range 40 {
			r.put(fmt.Sprint(i, "=kept"))
			for range i % 4 {
				r.put("again=x")
			}
		}
		r.seal("again=y")
		_, err := r.store.Compact()
		r.must(err)
		r.scrub()
		equal(r, "gaps pass for damage", r.log.Flawed(), false)

		// Only a batch that moves within its own gap can go unseen.
		all := r.stored()
		for i, p := range all[1 : len(all)-1] {
			for _, bit := range bitsOf(7) {
				if moved := p.BaseOffset() ^ int64(bit); all[i].LastOffset() < moved && moved < all[i+2].BaseOffset() {
					continue
				}
				r.flipBit(p.path, p.position+7, bit)
				r.scrub()
				if _, err := readFrom(r.log, p.BaseOffset()); !isDamage(err) {
					r.Fatalf("batch %d is served with bit %d flipped: %v", p.BaseOffset(), bit, r.flaws())
				}
				r.flipBit(p.path, p.position+7, bit)
			}
		}
	})
}

func TestBatchInsideAValueIsNotTakenForOne(t *testing.T) {
	withRig(t, func(r *rig) {
		inner := batchOf(small, 0)
		inner.SetBaseOffset(1)
		inner.SetLeaderEpoch(0)
		r.fill(1, small)
		r.add(record.Build(record.BuildOptions{}, record.Record{Value: inner}))
		r.fill(1, small)
		all := r.stored()
		r.flip(all[1].path, all[1].position+30)
		r.scrub()
		r.serves(all, all[1])
	})
}

func TestUnreadableSectorCostsOnlyItsBatches(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(10, large)
		all := r.stored()
		r.disk.SetHook(func(op memdisk.Op) error {
			if op.Kind == memdisk.Read && op.Direct && op.Position <= 2*disk.Alignment && op.Position+int64(op.Bytes) > 2*disk.Alignment {
				return syscall.EIO
			}
			return nil
		})
		r.scrub()
		r.serves(all, all[2*disk.Alignment/largeBytes:3*disk.Alignment/largeBytes+1]...)
		equal(r, "the store's failure", r.store.Err(), nil)
	})
}

// Whoever sends a range meets the bad sector, and would go on meeting it until the next scrub.
func TestRangeThatCannotBeReadHasItsSegmentChecked(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(10, large)
		all := r.stored()
		r.disk.SetHook(func(op memdisk.Op) error {
			if op.Kind == memdisk.Read && op.Position <= 2*disk.Alignment && op.Position+int64(op.Bytes) > 2*disk.Alignment {
				return syscall.EIO
			}
			return nil
		})
		slice, err := r.log.Read(Query{Limit: 10, MaxBytes: 1 << 20})
		r.must(err)
		_, err = slice.AppendTo(nil)
		wantError(r, err, syscall.EIO)
		synctest.Wait()
		r.disk.SetHook(nil)
		r.serves(all, all[2*disk.Alignment/largeBytes:3*disk.Alignment/largeBytes+1]...)
	})
}

func TestFlawOutlivesACrashUntilItsFileIsRestored(t *testing.T) {
	withRig(t, func(r *rig) {
		all := r.mixed(10)
		p, whole := all[9], r.read(all[9].path)
		r.flip(p.path, p.position+70)
		r.scrub()
		equal(r, "logged", r.logged("first_offset=27 last_offset=29 file="+p.path), true)

		// Appends go on, in a file of their own.
		r.add(slices.Clone(p.Batch))
		equal(r, "segments", len(r.segments()), 4)
		r.reboot(memdisk.Nothing)
		equal(r, "flawed, and takes no writes", [2]bool{r.log.Flawed(), r.log.Damaged()}, [2]bool{true, false})
		_, err := readFrom(r.log, 0)
		wantDamage(r, err, p.path, p.position)

		r.must(r.store.Close())
		r.verifies(p.path, p.flaw())
		r.write(p.path, whole)
		r.must(r.open())
		r.serves(r.stored())
		equal(r, "flawed", r.log.Flawed(), false)
	})
}

func TestDeletingRecordsGetsPastAFlaw(t *testing.T) {
	withRig(t, func(r *rig) {
		all := r.mixed(8)
		r.flip(all[1].path, all[1].position+70)
		r.scrub()
		r.must(r.log.DeleteBefore(all[2].BaseOffset()))
		equal(r, "flawed", r.log.Flawed(), false)
		r.serves(all[2:])
	})
}

func TestSearchByTimeDoesNotPassOverAFlaw(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(10, small)
		r.flip(pathOf(0, logSuffix), 5*smallBytes+7)
		r.scrub()
		_, err := r.log.FindTime(5, 10)
		wantDamage(r, err, pathOf(0, logSuffix), 5*smallBytes)
		match, err := r.log.FindTime(9, 10)
		r.must(err)
		equal(r, "a later match", match.Offset, 9)
	})
}

func TestScrubMendsWhatCanBeMadeAgain(t *testing.T) {
	for _, path := range []string{
		pathOf(0, ".index"), pathOf(0, ".timeindex"), pathOf(0, ".txnindex"), filepath.Join(dataDir, "t-0", partitionFile), filepath.Join(dataDir, checkpointFile),
	} {
		for name, harm := range map[string]func(*rig){
			"flipped": func(r *rig) { r.flip(path, len(r.read(path))-2) },
			"cut":     func(r *rig) { r.write(path, r.read(path)[:3]) },
			"gone":    func(r *rig) { r.remove(path) },
		} {
			withRig(t, func(r *rig) {
				r.begin(1, 0, 0)
				r.finish(1, 0, false)
				r.fill(10, small)
				r.restart()
				harm(r)
				r.scrub()
				synctest.Wait()
				r.crash(memdisk.Nothing)
				if output, err := r.verified(dataDir); err != nil || strings.Contains(output, path) {
					r.Errorf("%s was %s, and after a scrub: %v\n%s", path, name, err, output)
				}
				r.must(r.open())
				r.must(r.store.Close())
				harm(r)
				if output, err := r.verified(dataDir); err == nil || !strings.Contains(output, path) {
					r.Errorf("%s is %s, and the offline check gives: %v\n%s", path, name, err, output)
				}
			})
		}
	}
}

func TestScrubReadsEachSegmentOnceAnIntervalPastTheCache(t *testing.T) {
	withRig(t, func(r *rig) {
		r.mixed(200)
		r.storage.Disk.ScrubInterval, r.storage.Disk.ScrubBytesPerSecond = time.Hour, 1<<20
		r.restart()
		pass(time.Hour / 2)
		if half, _ := r.count(memdisk.Read, logSuffix); half < 5 || half > 45 {
			r.Errorf("%d of 50 segments were read in half the interval", half)
		}
		pass(time.Hour / 2)
		for _, base := range r.segments() {
			reads, _ := r.count(memdisk.Read, pathOf(base, logSuffix))
			equal(r, "reads of a segment", reads, 1)
		}
		for _, op := range r.ops {
			if op.Kind == memdisk.Map || op.Kind == memdisk.Read && !op.Direct && strings.Contains(op.Path, "t-0/0") {
				r.Fatalf("the scrub goes through the cache: %+v", op)
			}
		}
		files, _ := r.disk.Held()
		equal(r, "open files, which are the journal's", files, 2)
	})
}

func TestScrubKeepsToItsRateAndHoldsNothingUp(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = 100 << 10
		r.fill(500, large)
		r.storage.Disk.ScrubInterval, r.storage.Disk.ScrubBytesPerSecond = time.Millisecond, 100<<10
		r.restart()
		pass(5 * time.Second)
		if _, read := r.count(memdisk.Read, logSuffix); read < 400<<10 || read > 600<<10 {
			r.Errorf("the scrub read %d bytes in 5 seconds", read)
		}
		began := time.Now()
		r.fill(60, large)
		r.must(errors.Join(r.log.DeleteBefore(300), r.log.Truncate(400), r.store.Checkpoint()))
		equal(r, "time spent waiting for the scrub", time.Since(began), 0)
		r.fill(60, small)
		pass(time.Minute)
		equal(r, "what changed under the scrub passes for damage", r.logged("damaged"), false)
	})
}

func TestSegmentDeletedUnderItsLogIsFoundAtTheNextCheckpoint(t *testing.T) {
	withRig(t, func(r *rig) {
		all := r.mixed(6)
		r.remove(all[5].path)
		r.must(r.store.Checkpoint())
		synctest.Wait()
		r.serves(all, all[4:]...)
		r.fill(1, small)
		r.reboot(memdisk.Nothing)
		batches, err := readFrom(r.log, 18)
		r.must(err)
		equal(r, "batches since", len(batches), 1)
	})
}
