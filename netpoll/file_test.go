package netpoll

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/weir-mq/weir/internal/filerange"
)

// testFile hands out ranges. Make it before the server: when the test ends, it checks that each
// was released exactly once.
type testFile struct {
	*os.File
	t         testing.TB
	content   []byte
	held      atomic.Int64
	suspected atomic.Bool
}

func (f *testFile) Suspect() { f.suspected.Store(true) }

func (f *testFile) slice(offset, length int, cold bool) filerange.Range {
	f.held.Add(1)
	return filerange.Range{File: &reference{testFile: f}, Offset: int64(offset), Length: int64(length), Cold: cold}
}

func newTestFile(t testing.TB, size int) *testFile {
	t.Helper()
	f := &testFile{t: t, content: randomBytes(1, size)}
	path := filepath.Join(t.TempDir(), "data")
	must(t, os.WriteFile(path, f.content, 0o600))
	var err error
	f.File, err = os.Open(path)
	must(t, err)
	t.Cleanup(func() {
		must(t, f.Close())
		if n := f.held.Load(); n != 0 {
			t.Errorf("%d ranges were not released", n)
		}
	})
	return f
}

type reference struct {
	*testFile
	released atomic.Bool
	onFd     func()
}

func (r *reference) Fd() uintptr {
	if r.released.Load() {
		r.t.Error("a range was used after its release")
	}
	if r.onFd != nil {
		r.onFd()
	}
	return r.File.Fd()
}

func (r *reference) Release() {
	if r.released.Swap(true) {
		r.t.Error("a range was released twice")
	}
	r.held.Add(-1)
}
