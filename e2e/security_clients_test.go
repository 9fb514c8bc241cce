//go:build e2e

package e2e

import (
	"crypto/rand"
	"errors"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
)

func TestEveryClientConnectsInEveryWay(t *testing.T) {
	t.Parallel()
	s := newSecrets(t)
	b := newWeir(t, raced, append(s.brokerFlags(), set("listener.name.ssl.ssl.client.auth", "required"))...)
	addrs := map[string]string{"SASL_SSL": b.Addr, "SSL": freeAddr(t), "SASL_PLAINTEXT": freeAddr(t)}
	s.listen(b, "SASL_SSL", "SSL://"+addrs["SSL"], "SASL_PLAINTEXT://"+addrs["SASL_PLAINTEXT"])
	check(t, b.Start(t.Context()))
	s.admit(b, appUser)
	createTopic(t, b, "private", 1)

	ways := []way{usualWay, {"SASL_SSL", "SCRAM-SHA-256"}, {"SASL_SSL", "PLAIN"}, {"SASL_PLAINTEXT", "SCRAM-SHA-512"}, {"SSL", ""}}
	var javaArgs []string
	for _, w := range ways {
		topic, addr := appPrefix+w.String(), addrs[w.protocol]
		createTopic(t, b, topic, 1)
		franz := connect(t, s.reach(w, addr, appUser))
		check(t, franz.ProduceSync(bounded(t), &kgo.Record{Topic: topic, Value: []byte("franz-go")}).FirstErr())
		run(t, command(t, "kcat", "-F", s.kcatProperties(w, addr, appUser), "-P", "-t", topic), []byte("kcat\n"))
		javaArgs = append(javaArgs, topic, s.javaProperties(w, addr, appUser))
	}
	const all = "franz-go\nkcat\njava\n"
	if output, _ := run(t, java(t, "testdata/Secured.java", javaArgs...), nil); string(output) != strings.Repeat(all, len(ways)) {
		t.Errorf("the Java client printed:\n%s", output)
	}
	for _, w := range ways {
		topic, addr := appPrefix+w.String(), addrs[w.protocol]
		properties, at := s.kcatProperties(w, addr, appUser), s.reach(w, addr, appUser)
		runPrinting(t, command(t, "kcat", "-F", properties, "-C", "-t", topic, "-e", "-X", "fetch.wait.max.ms=10"), all)
		runPrinting(t, command(t, released(t), "consume", topic, "-e", "--config", properties), all)
		var read string
		if readTopic(t, at, topic, func(r *kgo.Record) { read += string(r.Value) + "\n" }); read != all {
			t.Errorf("by %v, franz-go read %q", w, read)
		}
		if _, err := at.Describe(bounded(t), "private"); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("by %v, a topic with no ACL gave %v", w, err)
		}
	}

	mistaken := *s
	mistaken.password = rand.Text()
	for _, w := range ways[:3] {
		// People also type their password where their name belongs.
		for _, user := range []string{appUser, s.password} {
			runRefused(t, command(t, released(t), "topic", "list", "--config", mistaken.kcatProperties(w, b.Addr, user)), "the password is wrong")
		}
	}
	check(t, b.Stop())
	s.wantUntold([]*launch.Broker{b}, mistaken.password)
}

// throttles counts the replies that ask a client to pause.
type throttles struct{ atomic.Int64 }

func (n *throttles) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) { n.Add(1) }

func TestKafkasToolsManageUsersACLsAndQuotas(t *testing.T) {
	t.Parallel()
	const topic, records, batchBytes, rate = "orders", 1200, 16 << 10, 400 << 10
	s := newSecrets(t)
	b := newWeir(t, released, s.brokerFlags()...)
	s.listen(b, "SASL_SSL")
	check(t, b.Start(t.Context()))
	createTopic(t, b, topic, 1)
	tool := func(name string, args ...string) *exec.Cmd {
		args = append(args, "--bootstrap-server", b.Addr, "--command-config", s.javaProperties(usualWay, b.Addr, adminUser))
		return briefly(java(t, "org.apache.kafka.tools."+name, args...))
	}
	configs := func(args ...string) *exec.Cmd {
		return tool("ConfigCommand", append(args, "--entity-type", "users", "--entity-name", appUser)...)
	}
	acls := func(verb ...string) *exec.Cmd {
		return tool("AclCommand", append(verb, "--allow-principal", "User:"+appUser, "--producer", "--consumer", "--topic", topic, "--group", "g")...)
	}
	run(t, configs("--alter", "--add-config-file", writeLines(t, "SCRAM-SHA-512=password="+s.password)), nil)
	run(t, acls("--add"), nil)
	run(t, configs("--alter", "--add-config", "producer_byte_rate=409600,consumer_byte_rate=409600"), nil)
	runPrinting(t, configs("--describe"), "SCRAM-SHA-512=iterations=4096", "producer_byte_rate=409600", "consumer_byte_rate=409600")
	runPrinting(t, s.asAdmin(b, "acl", "list", "--json"), `"operation":"WRITE","permission":"ALLOW","resource_type":"TOPIC","name":"orders"`)

	// A client gets a second's worth at once, and the requests that it has in flight at the end are not waited for.
	const least = time.Second * (records<<10 - rate - 6*batchBytes) / rate
	var throttled throttles
	app := s.reach(usualWay, b.Addr, appUser)
	app.Options = append(app.Options, kgo.WithHooks(&throttled), kgo.ProducerBatchMaxBytes(batchBytes), kgo.FetchMaxBytes(batchBytes))
	wantHeld := func(verb string, move func()) {
		start := time.Now()
		move()
		took, pauses := time.Since(start), throttled.Swap(0)
		if t.Logf("to %s %d KiB at %d KiB/s took %v, with %d pauses", verb, records, rate>>10, took, pauses); took < least || pauses == 0 {
			t.Errorf("it should take at least %v, and some pause", least)
		}
	}
	wantHeld("write", func() { writeFilling(t, app, topic, records) })
	wantHeld("read", func() { checkFilled(t, app, topic, records) })

	run(t, acls("--remove", "--force"), nil)
	if _, err := app.Describe(bounded(t), topic); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("with its ACLs removed, the user got %v", err)
	}
	if testsize.Pick(false, true) {
		s.admit(b, "other")
		runPrinting(t, tool("AclCommand", "--list"), "name=app., patternType=PREFIXED", "principal=User:other, host=*, operation=READ")
		run(t, configs("--alter", "--delete-config", "producer_byte_rate,consumer_byte_rate"), nil)
		run(t, configs("--alter", "--delete-config", "SCRAM-SHA-512"), nil)
		if _, err := app.Describe(bounded(t), topic); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			t.Errorf("with its credential deleted, the user got %v", err)
		}
	}
	s.wantUntold([]*launch.Broker{b})
}
