package engine

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/testsize"
)

// sweepCompaction lets a fault strike each operation of a pass that merges, sets horizons and purges.
func sweepCompaction(t *testing.T, kinds []memdisk.Kind, strike error, after func(*keyedWorld)) {
	for seed := range testsize.Pick(1, 12) {
		runs := 0
		for struck := true; struck; runs++ {
			synctest.Test(t, func(t *testing.T) {
				w, f := newKeyedWorld(seed), &fault{kinds: kinds, err: strike, after: runs}
				err := w.run(func() {
					requireNoError("open", w.open())
					w.addAny(25)
					_, err := w.store.Compact()
					requireNoError("compact", err)
					w.addAny(15)
					w.abortAll() // or one that stays open could leave the pass nothing to do
					w.addAny(7)
					pass(2 * time.Minute)
					w.disk.SetHook(f.hook)
					_, err = w.store.Compact()
					synctest.Wait()
					w.disk.SetHook(nil)
					require(err == nil || f.struck.Load() && !isDamage(err), "compact: %v", err)
					after(w)
					w.addAny(3)
					w.crash(memdisk.Some)
					requireNoError("open", w.open())
					w.drain()
				})
				if struck = f.struck.Load(); err != nil {
					t.Fatalf("seed %d, operation %d (%+v): %v", seed, runs, f.victim, err)
				}
			})
		}
		if t.Logf("seed %d: %d runs", seed, runs); runs < 2 {
			t.Fatal("the fault never struck")
		}
	}
}

func TestCrashAtEveryOperationOfCompaction(t *testing.T) {
	for name, survival := range survivals {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sweepCompaction(t, changes, memdisk.ErrDown, func(w *keyedWorld) {
				w.crash(survival)
				// The recovery may be cut short as well.
				w.disk.SetHook((&fault{kinds: changes, err: memdisk.ErrDown, after: w.choose(30)}).hook)
				_ = w.open()
				w.crash(pick(w.choose, memdisk.Some, memdisk.Nothing))
				requireNoError("open", w.open())
				w.check()
			})
		})
	}
}

func TestErrorAtEveryOperationOfCompaction(t *testing.T) {
	for errno, kinds := range map[syscall.Errno][]memdisk.Kind{
		syscall.ENOSPC: {memdisk.Create, memdisk.Rename, memdisk.Write},
		syscall.EMFILE: {memdisk.Open, memdisk.List, memdisk.Remove, memdisk.SyncDir},
		syscall.EIO:    {memdisk.Read},
	} {
		t.Run(errno.Error(), func(t *testing.T) {
			t.Parallel()
			sweepCompaction(t, kinds, errno, func(w *keyedWorld) {
				if w.store.Err() != nil { // it struck the journal
					w.crash(memdisk.Some)
					requireNoError("open", w.open())
				}
				w.check()
			})
		})
	}
}
