package engine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/testsize"
)

// sweepWorld has three partitions of small segments. The last does not wait for syncs.
// Under an odd seed they are synced together, as thousands would be.
func sweepWorld(seed int) *world {
	storage, topic := testStorage(), testTopic()
	storage.JournalBytes, storage.MaxOpenFiles = 48<<10, 4
	topic.SegmentBytes, topic.RetentionBytes = 5000, 3000
	lazy := topic
	lazy.Fsync = config.FsyncInterval
	w := newWorld(rand.New(rand.NewPCG(uint64(seed), 0)).IntN, storage, topic, topic, lazy)
	w.eagerVolume = seed%2 == 1
	return w
}

// workload opens a new store, and takes every step in an order of the seed's choosing. It
// stops at the first error.
func (w *world) workload() error {
	if err := w.open(); err != nil {
		return err
	}
	for _, m := range w.models {
		for _, step := range []step{appendLarge, appendSmall, (*world).settle} {
			if err := step(w, m); err != nil {
				return err
			}
		}
	}
	for steps := slices.Clone(everyStep); len(steps) > 0; {
		i, m := w.choose(len(steps)), pick(w.choose, w.models...)
		for _, step := range []step{steps[i], pick(w.choose, appendSmall, (*world).settle)} {
			if err := step(w, m); err != nil {
				return err
			}
		}
		steps = slices.Delete(steps, i, i+1)
	}
	return nil
}

// sweep plays a scenario for each stride-th operation that the fault can strike, and returns
// the first violation. The scenario has to install the fault's hook.
func sweep(t *testing.T, seed, stride int, kinds []memdisk.Kind, strike error, scenario func(*world, *fault)) (runs int, err error) {
	for struck := true; struck && err == nil; runs++ {
		synctest.Test(t, func(*testing.T) {
			w, f := sweepWorld(seed), &fault{kinds: kinds, err: strike, after: runs * stride}
			if err = w.run(func() { scenario(w, f) }); err != nil {
				err = fmt.Errorf("seed %d, operation %d: %w", seed, runs*stride, err)
			}
			struck = f.struck.Load()
		})
	}
	return runs, err
}

// sweepSeeds takes the stride of the quick form. The full one leaves no operation out.
func sweepSeeds(t *testing.T, quickStride int, kinds []memdisk.Kind, strike error, scenario func(*world, *fault)) {
	total := 0
	for seed := range testsize.Pick(2, 12) {
		runs, err := sweep(t, seed, testsize.Pick(quickStride+10*seed, 1), kinds, strike, scenario)
		wantError(t, err, nil)
		total += runs
	}
	t.Logf("%d runs", total)
	if total < 10 {
		t.Fatalf("the fault struck in only %d runs", total)
	}
}

// playUntil runs the workload, which only the fault may stop.
func (w *world) playUntil(f *fault) error {
	err := w.workload()
	require(err == nil || f.struck.Load(), "the workload failed by itself: %v", err)
	return err
}

// carryOn shows that the recovery left nothing behind that a further power cut brings out.
func (w *world) carryOn() {
	for _, m := range w.models {
		requireNoError("append", appendSmall(w, m))
		requireNoError("settle", w.settle(m))
	}
	w.recover(pick(w.choose, memdisk.Some, memdisk.Nothing))
}

func TestCrashAtEveryOperation(t *testing.T) {
	for name, survival := range survivals {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stride := 5
			if survival == memdisk.Some {
				stride = 1
			}
			sweepSeeds(t, stride, changes, memdisk.ErrDown, func(w *world, f *fault) {
				w.disk.SetHook(f.hook)
				_ = w.playUntil(f)
				w.recover(survival)
				w.carryOn()
			})
		})
	}
}

func TestCrashAtEveryOperationOfRecovery(t *testing.T) {
	for name, survival := range survivals {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The first crash comes at a few points of the workload, and the second at every
			// point of the recovery from it.
			for first := 75; first < 400; first += testsize.Pick(201, 5) {
				_, err := sweep(t, first, 1, changes, memdisk.ErrDown, func(w *world, f *fault) {
					crash := &fault{kinds: changes, err: memdisk.ErrDown, after: first}
					w.disk.SetHook(crash.hook)
					_ = w.playUntil(crash)
					w.crash(survival)
					w.disk.SetHook(f.hook)
					err := w.open()
					require(err == nil || f.struck.Load(), "open: %v", err)
					w.recover(pick(w.choose, memdisk.Some, memdisk.Nothing))
					w.carryOn()
				})
				wantError(t, err, nil)
			}
		})
	}
}

func TestSweepNoticesAMissingSync(t *testing.T) {
	for _, without := range []struct {
		kind memdisk.Kind
		part string // of the path, which ends in a dollar sign
	}{
		{memdisk.Sync, "journal."},
		{memdisk.Sync, logSuffix},
		{memdisk.Sync, checkpointFile},
		{memdisk.Sync, partitionFile},
		{memdisk.SyncDir, "t-0$"},
		{memdisk.SyncDir, dataDir + "$"},
		{memdisk.SyncDir, "/var$"},
		{memdisk.SyncAll, ""},
	} {
		seed := 0
		if without.kind == memdisk.SyncAll {
			seed = 1
		}
		_, err := sweep(t, seed, testsize.Pick(5, 1), changes, memdisk.ErrDown, func(w *world, f *fault) {
			w.disk.SetHook(func(op memdisk.Op) error {
				if op.Kind == without.kind && strings.Contains(op.Path+"$", without.part) {
					return memdisk.ErrSkip
				}
				return f.hook(op)
			})
			_ = w.playUntil(f)
			w.recover(memdisk.Nothing)
		})
		t.Logf("without %v: %v", without, err)
		if err == nil {
			t.Errorf("the sweep passes without %v", without)
		}
	}
}

// After any other error a call can be made again. At worst the store or a log asks for a restart.
func TestErrorAtEveryOperation(t *testing.T) {
	for errno, kinds := range map[syscall.Errno][]memdisk.Kind{
		syscall.ENOSPC: {memdisk.Create, memdisk.Mkdir, memdisk.Rename, memdisk.Write, memdisk.Resize},
		syscall.EMFILE: {memdisk.Open, memdisk.Create, memdisk.List, memdisk.Remove, memdisk.SyncDir},
		syscall.EIO:    {memdisk.Read, memdisk.Map},
	} {
		t.Run(errno.Error(), func(t *testing.T) {
			t.Parallel()
			sweepSeeds(t, 3, kinds, errno, func(w *world, f *fault) {
				w.retry = true
				w.disk.SetHook(f.hook)
				if err := w.playUntil(f); err != nil {
					require(w.store.Err() != nil || strings.Contains(err.Error(), "half truncated"), "the error persists: %v", err)
				}
				w.recover(pick(w.choose, memdisk.All, memdisk.Some, memdisk.Nothing))
				w.carryOn()
			})
		})
	}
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
