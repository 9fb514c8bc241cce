package memdisk

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-mq/weir/engine/disk"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func sector(letter string) []byte { return []byte(strings.Repeat(letter, sectorBytes)) }

// withFile returns a disk on which /f is durably the sector "a".
func withFile(t *testing.T) (*Disk, disk.File) {
	d := New()
	f, err := d.Create("/f")
	must(t, err)
	must(t, f.WriteAt(0, sector("a")), f.Sync(), d.SyncDir("/"))
	return d, f
}

// describe gives each file's name, and the first letter of each of its sectors.
func describe(t *testing.T, d *Disk) (text string) {
	names, err := d.List("/")
	must(t, err)
	for _, name := range names {
		data, err := disk.ReadFile(d, "/"+name)
		must(t, err)
		text += name + ":"
		for s := range slices.Chunk(data, sectorBytes) {
			text += string(max(s[0], '0'))
		}
	}
	return text
}

func TestCrashOutcomes(t *testing.T) {
	for name, c := range map[string]struct {
		change             func(*Disk, disk.File) error
		all, nothing, some string
	}{
		"write": {func(_ *Disk, f disk.File) error { return f.WriteAt(0, sector("b"), sector("c")) },
			"f:bc", "f:a", "[f:a f:a0 f:ac f:b f:b0 f:bc]"},
		"cut":    {func(_ *Disk, f disk.File) error { return f.Truncate(0) }, "f:", "f:a", "[f: f:0 f:a]"},
		"rename": {func(d *Disk, _ disk.File) error { return d.Rename("/f", "/g") }, "g:a", "f:a", "[f:a g:a]"},
		"remove": {func(d *Disk, _ disk.File) error { return d.RemoveAll("/f") }, "", "f:a", "[ f:a]"},
	} {
		d, f := withFile(t)
		must(t, c.change(d, f))
		some := map[string]bool{}
		for seed := range uint64(200) {
			some[describe(t, d.Crash(Some, seed))] = true
		}
		killed := d.Crash(All, 0)
		got := []string{describe(t, killed), describe(t, killed.Crash(Nothing, 0)), fmt.Sprint(slices.Sorted(maps.Keys(some)))}
		if want := []string{c.all, c.nothing, c.some}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestHookErrors(t *testing.T) {
	d, f := withFile(t)
	d.SetHook(func(Op) error { return syscall.ENOSPC })
	err := f.WriteAt(sectorBytes, sector("b"), sector("c"))
	if d.SetHook(nil); !errors.Is(err, syscall.ENOSPC) || describe(t, d) != "f:ab" {
		t.Errorf("a failed write gave %v and left %s", err, describe(t, d))
	}

	d.SetHook(func(Op) error { return syscall.EIO })
	err = f.Sync()
	d.SetHook(nil)
	must(t, f.Sync())
	if left := describe(t, d.Crash(Nothing, 0)); !errors.Is(err, disk.ErrSync) || left != "f:a0" {
		t.Errorf("a failed sync gave %v, and a second left %s", err, left)
	}
	if _, err := d.Open("/f"); !errors.Is(err, ErrDown) {
		t.Errorf("a disk that has crashed gave %v", err)
	}
}
