//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
)

// The names that docs/migration.md uses.
const (
	movedTopic, movedUser = "orders", "billing"
	movedPartitions       = 3
)

// A migration is a Kafka and a Weir, both secured, and the folder in which the page's commands run.
type migration struct {
	*secrets
	page, folder string
	kafka, weir  side
	written      int // to each partition
}

// A side is one of the clusters. Its broker's own client is a super user.
type side struct {
	*launch.Broker
	secured string // the address that the page knows
	admin   *kadm.Client
}

func startMigration(t *testing.T) *migration {
	t.Helper()
	m := &migration{secrets: newSecrets(t), page: repositoryFile(t, "docs/migration.md"), folder: t.TempDir()}
	shared := []string{"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "group.initial.rebalance.delay.ms=0"}

	jars, err := launch.FindJars(kafkaLibs)
	check(t, err)
	kafka, err := launch.Kafka(t.Context(), jars, t.TempDir(), "512m", append(shared, "broker.session.timeout.ms=600000", "log.cleaner.enable=false")...)
	check(t, err)
	kafka.Argv = slices.Insert(kafka.Argv, 1, "-XX:TieredStopAtLevel=1")
	t.Cleanup(kafka.Kill)
	m.kafka.secured, err = kafka.AddListener("SASL_SSL", "ssl.keystore.type=PEM", "ssl.keystore.location="+m.server.Certificate,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS;User:"+adminUser,
		"sasl.enabled.mechanisms=SCRAM-SHA-512",
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;")
	check(t, err)

	weir := newWeir(t, raced, m.brokerFlags()...)
	m.weir.secured, err = weir.AddListener("SASL_SSL", append(shared, "super.users=User:ANONYMOUS")...)
	check(t, err)
	check(t, launch.StartAll(t.Context(), kafka, weir))
	m.kafka.Broker, m.kafka.admin = kafka, kadm.NewClient(connect(t, kafka))
	m.weir.Broker, m.weir.admin = weir, kadm.NewClient(connect(t, weir))

	for name, target := range map[string]string{
		"weir": released(t), "ca.pem": m.client.Authorities, "billing.password": writeLines(t, m.password),
		"kafka.properties": m.javaProperties(usualWay, m.kafka.secured, adminUser), "weir.properties": m.javaProperties(usualWay, m.weir.secured, adminUser),
		"server.properties": "../internal/config/testdata/kraft-cluster.properties",
	} {
		target, err := filepath.Abs(target)
		check(t, err)
		check(t, os.Symlink(target, filepath.Join(m.folder, name)))
	}
	return m
}

// blocks joins the page's blocks of one language in the section whose title starts so.
func (m *migration) blocks(title, language string) (text string) {
	m.t.Helper()
	_, section, _ := strings.Cut(m.page, "\n## "+title)
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(section, -1) {
		text += block[1]
	}
	if text == "" {
		m.t.Fatalf("the page has no %s block under %q", language, title)
	}
	return text
}

// follow runs the commands of a section.
func (m *migration) follow(title string) string {
	m.t.Helper()
	return m.shell(m.blocks(title, "sh"))
}

func (m *migration) shell(script string) string {
	m.t.Helper()
	shell := command(m.t, "bash", "-e", "-o", "pipefail", "-c", script)
	shell.Dir, shell.Env = m.folder, append(shell.Env, "PATH="+m.folder+":"+os.Getenv("PATH"))
	output, _ := run(m.t, shell, nil)
	return string(output)
}

// saveConfiguration writes the page's mm2.properties, with the addresses and the password filled in.
func (m *migration) saveConfiguration() {
	text := strings.NewReplacer("kafka-1:9093", m.kafka.secured, "weir-1:9093", m.weir.secured, "PASSWORD", m.password).Replace(m.blocks("3.", "properties"))
	// This only spares the JVM a search of its jars for connectors.
	text += testsize.Pick("plugin.discovery=service_load\nkafka.plugin.discovery=service_load\nweir.plugin.discovery=service_load\n", "")
	check(m.t, os.WriteFile(filepath.Join(m.folder, "mm2.properties"), []byte(text), 0o600))
}

func (m *migration) startMirror(file string) *child {
	jars, err := filepath.Abs(mirrorLibs)
	check(m.t, err)
	cmd := briefly(exec.Command("java", "-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars+"/*",
		"org.apache.kafka.connect.mirror.MirrorMaker", file))
	cmd.Dir = m.folder
	return startChild(m.t, cmd)
}

// asUser connects as the application does.
func (m *migration) asUser(s side, opts ...kgo.Opt) *kgo.Client {
	return connect(m.t, m.reach(usualWay, s.secured, movedUser), opts...)
}

var orderEpoch = time.Now().Add(-time.Hour).Truncate(time.Second)

// order is the record that comes nth in a partition.
func order(partition int32, n int) *kgo.Record {
	return &kgo.Record{
		Topic: movedTopic, Partition: partition, Key: []byte(strconv.Itoa(n)), Value: fmt.Appendf(nil, "order %d/%d", partition, n),
		Headers: []kgo.RecordHeader{{Key: "h", Value: []byte{0, byte(n)}}}, Timestamp: orderEpoch.Add(time.Duration(n) * time.Millisecond),
	}
}

// write commits more records to each partition, after aborting as many. So the mirror's offsets differ from the source's.
func (m *migration) write(s side) {
	m.t.Helper()
	count, client := testsize.Pick(100, 5000), m.asUser(s, kgo.TransactionalID(movedUser))
	defer client.Close()
	for _, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		var records []*kgo.Record
		for i := range count * movedPartitions {
			records = append(records, order(int32(i%movedPartitions), m.written+i/movedPartitions))
		}
		writeTransaction(m.t, client, commit, records...)
	}
	m.written += count
}

// A movingGroup is a consumer group, and the number of the record that it needs next from each partition.
type movingGroup struct {
	name string
	next [movedPartitions]int
}

// read has a group read all that is written, commit and leave. It must go on without a gap, and not from the start
// unless it is new. It returns how many records came a second time.
func (m *migration) read(s side, g *movingGroup) (repeated int) {
	m.t.Helper()
	client := m.asUser(s, kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(movedTopic), kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	show := func(r *kgo.Record) string {
		return fmt.Sprintf("%v %v %v %d", r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli())
	}
	var started [movedPartitions]bool
	for ctx := bounded(m.t); slices.Min(g.next[:]) < m.written; {
		fetches := client.PollFetches(ctx)
		check(m.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			next := &g.next[r.Partition]
			if n, _ := strconv.Atoi(string(r.Key)); !started[r.Partition] && 0 < n && n < *next {
				repeated, *next = repeated+*next-n, n
			}
			if started[r.Partition] = true; show(r) != show(order(r.Partition, *next)) {
				m.t.Fatalf("%s read %q at %v, and needs record %d", g.name, r.Value, r.Timestamp, *next)
			}
			*next++
		}
	}
	check(m.t, client.CommitUncommittedOffsets(bounded(m.t)))
	return repeated
}

// lowestOffset is the least of a group's offsets, which is 0 if it lacks one.
func (s side) lowestOffset(t *testing.T, group string) int {
	offsets, err := s.admin.FetchOffsets(bounded(t), group)
	all := make([]int, movedPartitions)
	for p := range all {
		if o, ok := offsets.Lookup(movedTopic, int32(p)); ok && err == nil {
			all[p] = int(o.At)
		}
	}
	return slices.Min(all)
}

// holds says that the mirror has made the topic, and has copied so many records to each partition.
func (s side) holds(t *testing.T, records int) bool {
	ends, err := s.admin.ListEndOffsets(bounded(t), movedTopic)
	full := 0
	ends.Each(func(o kadm.ListedOffset) {
		if err == nil && o.Err == nil && o.Offset >= int64(records) {
			full++
		}
	})
	return full == movedPartitions
}

func (s side) setting(t *testing.T, topic, name string) string {
	described, err := s.admin.DescribeTopicConfigs(bounded(t), topic)
	check(t, err)
	for _, c := range described[0].Configs {
		if c.Key == name {
			return c.MaybeValue()
		}
	}
	return ""
}
