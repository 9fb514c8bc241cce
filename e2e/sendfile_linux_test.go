//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
)

const bulkRecords = 32 << 10 // of 1 KiB

func TestLargeFetchLeavesBySendfile(t *testing.T) {
	const topic = "large"
	b := newWeir(t, released)
	trace := startTraced(t, b)
	fillTopic(t, b, topic, bulkRecords)
	checkFilled(t, b, topic, bulkRecords)
	wantSendfile(t, b, trace, bulkRecords<<10)
}

func TestClusterFeedsFollowersBySendfile(t *testing.T) {
	t.Parallel()
	const topic = "large"
	c := newCluster(t, zooKeeperAddr(t))
	c.Binary = released(t)
	leader := c.add()
	trace := startTraced(t, leader)
	c.start(c.add(), c.add())
	c.create(topic, c.Brokers[:1])
	writeFilling(t, leader, topic, bulkRecords)
	wantSendfile(t, leader, trace, 2*bulkRecords<<10)
}

// startTraced starts a broker under strace, and returns the path of the trace.
func startTraced(t *testing.T, b *launch.Broker) string {
	t.Helper()
	trace := filepath.Join(t.TempDir(), "trace")
	// -D keeps the broker as our own child, so that it gets our signals.
	b.Argv = append([]string{"strace", "-D", "-f", "-e", "trace=sendfile", "-e", "signal=none", "-o", trace}, b.Argv...)
	check(t, b.Start(t.Context()))
	return trace
}

// wantSendfile stops a traced broker, and checks that the bytes fetched from it left by sendfile.
func wantSendfile(t *testing.T, b *launch.Broker, trace string, fetched int) {
	t.Helper()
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
	if sent < fetched*95/100 {
		t.Fatalf("sendfile carried %d bytes of the %d fetched:\n%.2000s", sent, fetched, calls)
	}
}
