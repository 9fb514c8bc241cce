//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
)

// startTraced starts a broker under strace with the given options. It returns a function that stops
// the broker and gives its system calls, one a line, with the path of each descriptor.
func startTraced(t *testing.T, b *launch.Broker, options ...string) (stop func() []byte) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	// -D keeps the broker as our own child, so that it gets our signals.
	b.Argv = slices.Concat([]string{"strace", "-D", "-f", "-y", "-e", "signal=none", "-o", path}, options, b.Argv)
	check(t, b.Start(t.Context()))
	return func() (calls []byte) {
		t.Helper()
		exited := regexp.MustCompile(`(?m)^` + strconv.Itoa(b.PID()) + ` +\+\+\+ exited`)
		check(t, b.Stop())
		eventually(t, "strace has seen the broker exit", func() bool {
			var err error
			calls, err = os.ReadFile(path)
			check(t, err)
			return exited.Match(calls)
		})
		return calls
	}
}
