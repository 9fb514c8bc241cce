package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing/synctest"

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
// third batch. It returns all that the partition then has.
func (r *rig) mixed(batches int) []placed {
	r.Helper()
	batch := record.Build(record.BuildOptions{}, slices.Repeat([]record.Record{{Value: []byte("value")}}, 3)...)
	r.topic.SegmentBytes, r.topic.IndexIntervalBytes = int64(4*len(batch)), 100
	r.log.Configure(&r.topic, nil)
	for range batches {
		epoch := 17 + 20*int32(r.offsets().End/9)
		r.must(appendNew(r.log, []Entry{{Batch: slices.Clone(batch)}}, epoch, 0))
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

// everything has a scrub take every segment.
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
		if !sameBatches(got, want) {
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

// verifies checks that the offline check names a flaw.
func (r *rig) verifies(path string, lost Flaw) {
	r.Helper()
	output, err := r.verified(dataDir)
	want := fmt.Sprintf("path=%s position=%d ", path, lost.Position)
	if offsets := fmt.Sprintf(" first_offset=%d last_offset=%d\n", lost.From, lost.To-1); err == nil ||
		!strings.Contains(output, want) || !strings.Contains(output, offsets) {
		r.Fatalf("the offline check printed %q (%v), want %q and %q", output, err, want, offsets)
	}
}

// repair stops the store, repairs it and opens it again. It returns the losses, as lossOf spells them.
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

// keeps checks that the log reads through to its end, takes writes, and has all but the lost batches.
func (r *rig) keeps(all []placed, lost ...placed) {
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
