//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
)

func TestLargeFetchLeavesBySendfile(t *testing.T) {
	const topic, records = "large", 32 << 10
	trace := filepath.Join(t.TempDir(), "trace")
	b := newWeir(t, released)
	// -D keeps the broker as our own child, so that it gets our signals.
	b.Argv = append([]string{"strace", "-D", "-f", "-e", "trace=sendfile", "-e", "signal=none", "-o", trace}, b.Argv...)
	check(t, b.Start(t.Context()))
	fillTopic(t, b, topic, records)
	checkFilled(t, b, topic, records)
	exited := regexp.MustCompile(`(?m)^` + strconv.Itoa(b.PID()) + ` +\+\+\+ exited`)
	check(t, b.Stop())

	var calls []byte
	eventually(t, "strace has seen the broker exit", func() bool {
		var err error
		calls, err = os.ReadFile(trace)
		check(t, err)
		return exited.Match(calls)
	})
	sent := 0
	for _, call := range regexp.MustCompile(`(?m)sendfile.* = (\d+)$`).FindAllSubmatch(calls, -1) {
		n, err := strconv.Atoi(string(call[1]))
		check(t, err)
		sent += n
	}
	// A small last range may rightly be copied instead.
	if fetched := records << 10; sent < fetched*95/100 {
		t.Fatalf("sendfile carried %d bytes of the %d fetched:\n%.2000s", sent, fetched, calls)
	}
}
