//go:build e2e

package differential

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/bench/launch"
)

// sharedSettings are given to both brokers.
var sharedSettings = []string{
	"offsets.topic.num.partitions=2", "transaction.state.log.num.partitions=2", "share.coordinator.state.topic.num.partitions=2",
	"group.initial.rebalance.delay.ms=0",
	"group.consumer.session.timeout.ms=600000", "group.consumer.max.session.timeout.ms=600000",
	"group.share.session.timeout.ms=600000", "group.share.max.session.timeout.ms=600000", "group.share.max.record.lock.duration.ms=600000",
	"group.consumer.assignment.interval.ms=0", "group.consumer.assignor.offload.enable=false",
	"group.share.assignment.interval.ms=0", "group.share.assignor.offload.enable=false",
}

// kafkaSettings take Kafka's timers out of its answers, and its pauses out of the test.
var kafkaSettings = []string{
	"log.initial.task.delay.ms=86400000", // no retention
	"broker.session.timeout.ms=600000",   // or on a busy machine its controller fences its broker
	"share.coordinator.append.linger.ms=0",
	"controller.quorum.append.linger.ms=0", "group.coordinator.append.linger.ms=0", "log.cleaner.dedupe.buffer.size=2097152",
}

// securedSettings leave the plaintext listener to a super user, for what sequences prepare and wait for.
var securedSettings = []string{
	"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
	"sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512,PLAIN", "connections.max.reauth.ms=3600000", "connection.failed.authentication.delay.ms=0",
}

var kafkaLogins = []string{
	"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
	"listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
	"listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_" + plainUser + "=" + password + ";",
}

// A rig is a Weir, and the Kafka that judges it.
type rig struct {
	kafkaAddr, weirAddr string
	kafkaSASL, weirSASL string            // empty unless they are secured
	old                 bool              // the judge is Kafka 3.9
	versions            map[int16][]int16 // of each API, those to send
	tally               *tally
}

// buildWeir returns a binary that stops at the first data race.
func buildWeir(t *testing.T) string {
	t.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0")
	binary := filepath.Join(t.TempDir(), "weir")
	check(t, launch.Build(binary, "-race"))
	return binary
}

func newWeir(t *testing.T, binary string, settings ...string) *launch.Broker {
	weir, err := launch.Weir(binary, t.TempDir())
	check(t, err)
	weir.Set(slices.Concat(sharedSettings, settings)...)
	t.Cleanup(func() { check(t, weir.Stop()) })
	return weir
}

func newKafka(t *testing.T, libs string, settings ...string) *launch.Broker {
	jars, err := launch.FindJars(libs)
	check(t, err)
	kafka, err := launch.Kafka(t.Context(), jars, t.TempDir(), "512m", slices.Concat(sharedSettings, kafkaSettings, settings)...)
	check(t, err)
	kafka.Argv = slices.Insert(kafka.Argv, 1, "-XX:TieredStopAtLevel=1") // it does not live long enough to repay the optimiser
	t.Cleanup(kafka.Kill)
	return kafka
}

func serve(t *testing.T, b *launch.Broker) (addr string) {
	check(t, b.Start(t.Context()))
	awaitCoordinators(t, b.Addr)
	return b.Addr
}

// serveShares is serve for the brokers that compare share groups, which Kafka 3.9 lacks.
func serveShares(t *testing.T, b *launch.Broker) (addr string) {
	awaitShareState(t, serve(t, b))
	return b.Addr
}

func serveSecured(t *testing.T, b *launch.Broker) (addr, saslAddr string) {
	saslAddr, err := b.AddListener("SASL_PLAINTEXT", securedSettings...)
	check(t, err)
	return serveShares(t, b), saslAddr
}

// awaitCoordinators has a broker create and load its internal topics, and fetch producer ids.
func awaitCoordinators(t *testing.T, addr string) {
	c := newConn(t, addr)
	for _, key := range []string{"a", "b"} { // one in each partition
		for _, req := range []kmsg.Request{
			&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: key},
			&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: key, CoordinatorType: 1},
			&kmsg.OffsetFetchRequest{Version: 2, Group: key},
			&kmsg.InitProducerIDRequest{},
		} {
			eventually(t, addr+" serves "+show(req), func() bool { return succeeded(ask[kmsg.Response](c, req)) })
		}
		eventually(t, addr+" has loaded its transactions", func() bool {
			resp := ask[*kmsg.DescribeTransactionsResponse](c, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{key}})
			return resp.TransactionStates[0].ErrorCode == kerr.TransactionalIDNotFound.Code
		})
	}
}

// awaitShareState has a broker create and load the topic that holds the state of share groups.
func awaitShareState(t *testing.T, addr string) {
	c, name := newConn(t, addr), sequenceMark+"warm-up"
	ask[kmsg.Response](c, creationOf(name))
	for _, group := range []string{name + "-a", name + "-b"} { // one in each partition
		req := startOf(group, &topic{name: name, partitions: 1})
		eventually(t, addr+" serves "+show(req), func() bool { return succeeded(ask[kmsg.Response](c, req)) })
	}
}

// advertised returns the versions of each API that a broker lists.
func advertised(t *testing.T, addr string) map[int16][]int16 {
	versions := map[int16][]int16{}
	for _, api := range ask[*kmsg.ApiVersionsResponse](newConn(t, addr), &kmsg.ApiVersionsRequest{}).ApiKeys {
		for v := api.MinVersion; v <= api.MaxVersion; v++ {
			versions[api.ApiKey] = append(versions[api.ApiKey], v)
		}
	}
	return versions
}

// filter returns the versions of each API that pass a test.
func filter(versions map[int16][]int16, keep func(key, version int16) bool) map[int16][]int16 {
	kept := map[int16][]int16{}
	for key, all := range versions {
		kept[key] = slices.DeleteFunc(slices.Clone(all), func(v int16) bool { return !keep(key, v) })
	}
	return kept
}
