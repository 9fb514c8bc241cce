//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/zktest"
)

const deniedByZooKeeper = "ZooKeeper's ACLs deny access"

func TestSecuredClusterSurvivesTheLossOfEachBroker(t *testing.T) {
	t.Parallel()
	s := newSecrets(t)
	zooKeeper, addr, err := zktest.StartTLS(t.TempDir(), s.server)
	check(t, err)
	t.Cleanup(func() { check(t, zooKeeper.Kill()) })
	overTLS := []string{
		set("zookeeper.ssl.client.enable", true),
		set("zookeeper.ssl.truststore.location", s.server.Authorities), set("zookeeper.ssl.keystore.location", s.server.Certificate),
	}
	c := newCluster(t, addr, slices.Concat(s.brokerFlags(), overTLS, []string{s.digestFlag(), session(longSession), rebalanceSoon})...)
	for range 3 {
		s.listen(c.add(), "SASL_SSL")
	}
	c.start(c.Brokers...)
	s.admit(c.Brokers[1], appUser)

	killEachBrokerInTurn(t, c)
	transactAcrossBrokers(t, c, s)
	runPrinting(t, s.asAdmin(c.Brokers[2], "cluster", "info"), c.Addrs()...)

	// The commands that go to ZooKeeper need its login too, and a restored tree is closed like the first.
	backup, copied := filepath.Join(t.TempDir(), "backup"), addr+"/copy"
	direct := func(zooKeeper string, args ...string) []string {
		return slices.Concat([]string{"cluster"}, args, overTLS, []string{"--zookeeper", zooKeeper})
	}
	run(t, command(t, c.Binary, direct(c.ZooKeeper, "backup", backup, s.digestFlag())...), nil)
	run(t, command(t, c.Binary, direct(copied, "restore", backup, s.digestFlag())...), nil)
	for _, store := range []string{c.ZooKeeper, copied} {
		runRefused(t, command(t, c.Binary, direct(store, "backup", "-")...), deniedByZooKeeper)
	}

	saved, err := os.ReadFile(backup)
	check(t, err)
	secret := regexp.MustCompile(`\\"secret\\":\\"(\w+)`).FindSubmatch(saved)
	if secret == nil || strings.Contains(string(saved), s.password) {
		t.Fatalf("a backup should hold the brokers' secret, and no password:\n%.4000s", saved)
	}
	s.wantUntold(c.Brokers, string(secret[1]))
}

// transactAcrossBrokers has an ordinary user abort and commit on a partition of each broker, which takes markers between them.
func transactAcrossBrokers(t *testing.T, c *cluster, s *secrets) {
	const topic = appPrefix + "spread"
	c.create(topic, c.Brokers)
	app := s.reach(usualWay, c.Brokers[0].Addr, appUser)
	producer := connect(t, app, kgo.TransactionalID(appPrefix+"id"))
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		var records []*kgo.Record
		for partition := range int32(len(c.Brokers)) {
			records = append(records, &kgo.Record{Topic: topic, Partition: partition})
		}
		writeTransaction(t, producer, end, records...)
	}
	consumer := connect(t, app, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	consume(t, consumer, len(c.Brokers), func(r *kgo.Record) {
		if r.Offset != 2 { // after the aborted record and its marker
			t.Fatalf("read offset %d of partition %d", r.Offset, r.Partition)
		}
	})
}

// The rounds are those of docs/security.md.
func TestARunningClusterIsSecuredByRollingRestarts(t *testing.T) {
	t.Parallel()
	s := newSecrets(t)
	c := startClusterOf(t, released, session(longSession))
	roll := func(l load, change func(*launch.Broker)) {
		t.Helper()
		for _, b := range c.Brokers {
			check(t, b.Stop())
			change(b)
			c.start(b)
			l.awaitAll(launch.InSync)
			l.progress()
		}
	}
	c.create("before", c.Brokers)
	l := c.load("before")
	roll(l, func(b *launch.Broker) { b.Argv = append(b.Argv, s.digestFlag(), set("zookeeper.set.acl", false)) })
	roll(l, func(b *launch.Broker) { b.Argv = append(b.Argv, set("zookeeper.set.acl", true)) })
	runRefused(t, command(t, c.Binary, "cluster", "backup", "-", "--zookeeper", c.ZooKeeper), deniedByZooKeeper)

	secured := map[*launch.Broker]string{}
	roll(l, func(b *launch.Broker) {
		secured[b] = freeAddr(t)
		b.Argv = slices.Concat(b.Argv, s.brokerFlags(), []string{"--listen", b.Addr + ",SASL_SSL://" + secured[b], set("super.users", "User:ANONYMOUS")})
	})
	l.verify()

	for _, b := range c.Brokers {
		b.Addr = secured[b]
		s.listen(b, "SASL_SSL")
	}
	c.create("after", c.Brokers)
	l = c.load("after")
	roll(l, func(b *launch.Broker) { b.Argv = append(b.Argv, set("super.users", "")) })
	l.verify()
	s.wantUntold(c.Brokers)
}
