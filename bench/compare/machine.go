package compare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/edsrzf/mmap-go"
	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"
	"golang.org/x/sys/unix"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/internal/pause"
)

// settle writes out what earlier rounds left dirty, then touches and frees the memory that the
// next one will use as page cache. In a virtual machine the first touch of a page can cost ten
// times a write to it, and would be charged to whichever broker got there first.
func settle(ctx context.Context, bytes int64) error {
	if err := exec.CommandContext(ctx, "sync").Run(); err != nil || bytes == 0 {
		return err
	}
	memory, err := mmap.MapRegion(nil, int(bytes), mmap.COPY, mmap.ANON, 0)
	if err != nil {
		return err
	}
	preferHugePages(memory)
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return memory.Unmap()
}

// awaitRemoval waits until a broker has removed the folders of the benchmark's topics.
func awaitRemoval(ctx context.Context, dataDir string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		entries, err := os.ReadDir(dataDir)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), bench.TopicPrefix) })
		if i < 0 {
			return nil
		}
		if !pause.For(ctx, 20*time.Millisecond) {
			return fmt.Errorf("wait for %s to be removed: %w", filepath.Join(dataDir, entries[i].Name()), ctx.Err())
		}
	}
}

// describeMachine names the hardware and the system that dir is on.
func describeMachine(ctx context.Context, dir string) (string, error) {
	cpus, cpuErr := cpu.InfoWithContext(ctx)
	memory, memErr := mem.VirtualMemoryWithContext(ctx)
	filesystem, diskErr := filesystemOf(ctx, dir)
	java, javaErr := exec.CommandContext(ctx, "java", "--version").Output()
	var system unix.Utsname
	if err := errors.Join(cpuErr, memErr, diskErr, javaErr, unix.Uname(&system)); err != nil {
		return "", fmt.Errorf("describe the machine: %w", err)
	}
	model := runtime.GOARCH
	if len(cpus) > 0 && cpus[0].ModelName != "" {
		model = cpus[0].ModelName
	}
	jvm, _, _ := strings.Cut(string(java), "\n")
	return fmt.Sprintf("%d cores (%s), %.0f GiB of memory, %s %s, data on %s; %s, %s",
		runtime.NumCPU(), model, float64(memory.Total)/(1<<30), unix.ByteSliceToString(system.Sysname[:]),
		unix.ByteSliceToString(system.Release[:]), filesystem, runtime.Version(), jvm), nil
}

// filesystemOf asks the mount table, since statfs cannot tell ext4 from ext2.
func filesystemOf(ctx context.Context, dir string) (string, error) {
	mounts, mountErr := disk.PartitionsWithContext(ctx, true)
	dir, absErr := filepath.Abs(dir)
	dir, linkErr := filepath.EvalSymlinks(dir)
	var deepest disk.PartitionStat
	for _, m := range mounts {
		if rel, err := filepath.Rel(m.Mountpoint, dir); err == nil && filepath.IsLocal(rel) && len(m.Mountpoint) >= len(deepest.Mountpoint) {
			deepest = m
		}
	}
	return deepest.Fstype, errors.Join(mountErr, absErr, linkErr)
}
