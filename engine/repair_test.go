package engine

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/testsize"
)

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
				r.keeps(all, lost...)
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
				for after, struck := testsize.Pick(len(name)%13, 0), true; struck; after += testsize.Pick(13, 1) {
					r.onCopy(func() {
						cut := &fault{kinds: changes, err: memdisk.ErrDown, after: after}
						r.disk.SetHook(cut.hook)
						_, _ = Repair(r.options(), nil)
						struck, r.disk = cut.struck.Load(), r.disk.Crash(memdisk.Some, uint64(after))
						r.repair()
						r.keeps(all, lost...)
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
