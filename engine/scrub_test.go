package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/wire/record"
)

// bitsOf returns the bits to flip in a byte of a batch: all, where no CRC helps and a small change is likeliest to pass.
func bitsOf(at int) []byte {
	if at == 7 || at == 15 || at < testsize.Pick(0, 16) {
		return []byte{1, 2, 4, 8, 16, 32, 64, 128}
	}
	return []byte{1 << (at % 8)}
}

func TestScrubBlamesExactlyTheBatchWithAFlippedBit(t *testing.T) {
	t.Parallel()
	withRig(t, func(r *rig) {
		all := r.mixed(11)
		r.restart()
		for _, p := range all {
			for at := 0; at < len(p.Batch); at += 1 + at/21*testsize.Pick(9, 0) {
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
			for length := 0; length < len(whole); length += testsize.Pick(len(all[0].Batch)/3, 1) {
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
