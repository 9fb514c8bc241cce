//go:build e2e

package e2e

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const bulkRecords = 32 << 10 // of 1 KiB

func TestLargeFetchLeavesBySendfile(t *testing.T) {
	const topic = "large"
	b := newWeir(t, released)
	stop := startTraced(t, b, "--trace=sendfile")
	fillTopic(t, b, topic, bulkRecords)
	checkFilled(t, b, topic, bulkRecords)
	wantSendfile(t, stop(), bulkRecords<<10)
}

func TestShareFetchLeavesBySendfile(t *testing.T) {
	t.Parallel()
	const topic, group = "large", "workers"
	b := newWeir(t, released)
	stop := startTraced(t, b, "--trace=sendfile")
	fillTopic(t, b, topic, bulkRecords)
	alterGroup(t, b, group, "share.auto.offset.reset", "earliest")
	worker := connect(t, b, kgo.ShareGroup(group), kgo.ConsumeTopics(topic))
	consume(t, worker, bulkRecords, func(*kgo.Record) {})
	worker.Close()
	wantSendfile(t, stop(), bulkRecords<<10)
}

func TestPlaintextKeepsSendfileUnderACLs(t *testing.T) {
	t.Parallel()
	const topic = "app.large"
	s := newSecrets(t)
	b := newWeir(t, released, s.brokerFlags()...)
	s.listen(b, "SASL_PLAINTEXT", "SASL_SSL://"+freeAddr(t))
	stop := startTraced(t, b, "--trace=sendfile")
	s.admit(b, appUser)
	createTopic(t, b, topic, 1)
	b.Options = []kgo.Opt{kgo.SASL(scram.Auth{User: appUser, Pass: s.password}.AsSha256Mechanism())}
	writeFilling(t, b, topic, bulkRecords)
	checkFilled(t, b, topic, bulkRecords)
	wantSendfile(t, stop(), bulkRecords<<10)
}

func TestClusterFeedsFollowersBySendfile(t *testing.T) {
	t.Parallel()
	const topic = "large"
	c := newClusterOf(t, released, zooKeeperAddr(t))
	leader := c.add()
	stop := startTraced(t, leader, "--trace=sendfile")
	c.start(c.add(), c.add())
	c.create(topic, c.Brokers[:1])
	writeFilling(t, leader, topic, bulkRecords)
	wantSendfile(t, stop(), 2*bulkRecords<<10)
}

// wantSendfile checks that the bytes fetched from a broker left by sendfile.
func wantSendfile(t *testing.T, calls []byte, fetched int) {
	t.Helper()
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
