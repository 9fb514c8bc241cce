package engine

import (
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/engine/disk/memdisk"
)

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

// withBadSector has some reads fail in the third sector of a segment. The test gets its batches, and those in that sector.
func withBadSector(t *testing.T, fails func(read memdisk.Op) bool, test func(r *rig, all, lost []placed)) {
	const start = 2 * disk.Alignment
	withRig(t, func(r *rig) {
		r.fill(10, large)
		all := r.stored()
		r.disk.SetHook(func(op memdisk.Op) error {
			if op.Kind == memdisk.Read && fails(op) && op.Position <= start && op.Position+int64(op.Bytes) > start {
				return syscall.EIO
			}
			return nil
		})
		test(r, all, all[start/largeBytes:(start+disk.Alignment)/largeBytes+1])
	})
}

func TestUnreadableSectorCostsOnlyItsBatches(t *testing.T) {
	withBadSector(t, func(read memdisk.Op) bool { return read.Direct }, func(r *rig, all, lost []placed) {
		r.scrub()
		r.serves(all, lost...)
		equal(r, "the store's failure", r.store.Err(), nil)
	})
}

// Whoever sends a range meets the bad sector, and would go on meeting it until the next scrub.
func TestRangeThatCannotBeReadHasItsSegmentChecked(t *testing.T) {
	withBadSector(t, func(memdisk.Op) bool { return true }, func(r *rig, all, lost []placed) {
		slice, err := r.log.Read(Query{Limit: 10, MaxBytes: 1 << 20})
		r.must(err)
		_, err = slice.AppendTo(nil)
		wantError(r, err, syscall.EIO)
		synctest.Wait()
		r.disk.SetHook(nil)
		r.serves(all, lost...)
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
