//go:build !linux

package disk

// OpenDirect implements FS, through the cache.
func (o OS) OpenDirect(path string) (File, error) { return o.OpenReadOnly(path) }

// Sync uses os.File's, which on macOS also empties the drive's own cache.
func (f *osFile) Sync() error { return syncError(f.File.Sync()) }

func (f *osFile) Allocate(size int64) error { return f.grow(size) }

func (*osFile) Advise(Advice, int64, int64) {}

func (*osFile) BypassCache() {}
