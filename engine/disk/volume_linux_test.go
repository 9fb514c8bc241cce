package disk

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestSyncfsIsTrustedOnlyWhereItReportsErrors(t *testing.T) {
	for release, want := range map[string]bool{"4.19.0": false, "5.15.0-91-generic": false, "5.17.1": true, "6.1.0": true, "": false} {
		if got := trustsSyncfs(release, unix.EXT4_SUPER_MAGIC); got != want {
			t.Errorf("ext4 on %q: got %v, want %v", release, got, want)
		}
		if trustsSyncfs(release, unix.FUSE_SUPER_MAGIC) {
			t.Errorf("FUSE on %q is trusted", release)
		}
	}
}
