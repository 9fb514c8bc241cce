//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/testsize"
)

// A groupClient makes members out of an outside client. A member starts from the earliest offset
// where its group has none, prints each value on a line, commits, and leaves on SIGTERM.
type groupClient struct {
	name     string
	protocol string
	// command takes BROKER GROUP TOPIC PROTOCOL.
	command func(t *testing.T, args ...string) *exec.Cmd
}

var groupClients = []groupClient{
	{"java", "classic", javaMember},
	{"java", "consumer", javaMember},
	{"confluent-kafka", "classic", program("../.cache/python/bin/python", "testdata/confluent_member.py")},
	{"confluent-kafka", "consumer", program("../.cache/python/bin/python", "testdata/confluent_member.py")},
	{"kafka-python", "classic", program("../.cache/python/bin/python", "testdata/kafka_python_member.py")},
	{"kafkajs", "classic", program("env", "NODE_PATH=../.cache/node/node_modules", "node", "testdata/kafkajs_member.js")},
	{"sarama", "classic", program("../.cache/bin/sarama")},
	{"kcat", "classic", kcatMember},
}

func program(name string, first ...string) func(*testing.T, ...string) *exec.Cmd {
	return func(t *testing.T, args ...string) *exec.Cmd { return command(t, name, slices.Concat(first, args)...) }
}

func javaMember(t *testing.T, args ...string) *exec.Cmd {
	return briefly(java(t, "testdata/Member.java", args...))
}

func kcatMember(t *testing.T, args ...string) *exec.Cmd {
	return command(t, "kcat", "-q", "-b", args[0], "-X", "auto.offset.reset=earliest", "-X", "heartbeat.interval.ms=200", "-G", args[1], args[2])
}

func TestGroupMembersShareCommitAndResume(t *testing.T) {
	const partitions = 4
	count := testsize.Pick(20, 2000) // for each partition, twice
	b := startWeir(t, raced, promptGroups...)
	for _, c := range groupClients {
		name := c.name + "-" + c.protocol
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			createTopic(t, b, name, partitions)
			g := &group{t: t, name: name, protocol: c.protocol, partitions: partitions, client: connect(t, b)}
			join := func() *child { return startChild(t, c.command(t, b.Addr, name, name, c.protocol)) }

			first, second := join(), join()
			shares := g.awaitShares(first, second)
			g.write(0, count)
			g.awaitCommits(count, first, second)
			// The second takes over the partitions of the first, and must find nothing left in them.
			read := []map[int32][]string{byPartition(t, first.stop())}
			g.awaitShares(second)
			read = append(read, byPartition(t, second.stop()))
			for _, share := range shares {
				if !slices.ContainsFunc(read, func(got map[int32][]string) bool { return isSpan(got, share, 0, count) }) {
					t.Fatalf("no member read just partitions %v, each once and in order", share)
				}
			}

			g.write(count, 2*count)
			later := join()
			g.awaitCommits(2*count, later)
			if !isSpan(byPartition(t, later.stop()), slices.Concat(shares...), count, 2*count) {
				t.Fatal("the later member did not read just what followed the commits")
			}
		})
	}
}

// A group reads the topic of its own name, whose values are "PARTITION:OFFSET".
type group struct {
	t              *testing.T
	name, protocol string
	partitions     int32
	client         *kgo.Client
}

func spanValues(partition int32, from, to int) (values []string) {
	for offset := from; offset < to; offset++ {
		values = append(values, fmt.Sprint(partition, ":", offset))
	}
	return values
}

// isSpan says that what was read is those offsets of those partitions, and nothing else.
func isSpan(read map[int32][]string, partitions []int32, from, to int) bool {
	want := map[int32][]string{}
	for _, p := range partitions {
		want[p] = spanValues(p, from, to)
	}
	return maps.EqualFunc(read, want, slices.Equal)
}

// byPartition fails on anything else in the output, such as a warning that the client logged.
func byPartition(t *testing.T, output string) map[int32][]string {
	t.Helper()
	read := map[int32][]string{}
	for line := range strings.Lines(output) {
		var partition int32
		if _, err := fmt.Sscanf(line, "%d:%d\n", &partition, new(int)); err != nil {
			t.Fatalf("a member printed %.500q", line)
		}
		read[partition] = append(read[partition], strings.TrimSpace(line))
	}
	return read
}

func (g *group) write(from, to int) {
	g.t.Helper()
	var records []*kgo.Record
	for p := range g.partitions {
		for _, value := range spanValues(p, from, to) {
			records = append(records, &kgo.Record{Topic: g.name, Partition: p, Value: []byte(value)})
		}
	}
	check(g.t, g.client.ProduceSync(bounded(g.t), records...).FirstErr())
}

// awaitShares waits until the members have the partitions between them, and returns those of each.
func (g *group) awaitShares(members ...*child) (shares [][]int32) {
	g.t.Helper()
	awaitBeside(g.t, members, "the members share the partitions evenly", func() bool {
		shares = g.stableShares()
		return len(shares) == len(members) &&
			!slices.ContainsFunc(shares, func(share []int32) bool { return len(share) != int(g.partitions)/len(members) })
	})
	if distinct := slices.Compact(slices.Sorted(slices.Values(slices.Concat(shares...)))); len(distinct) != int(g.partitions) {
		g.t.Fatalf("the members have partitions %v", shares)
	}
	return shares
}

// stableShares returns none for a group that is missing, is rebalancing, or has the other protocol.
func (g *group) stableShares() (shares [][]int32) {
	g.t.Helper()
	admin := kadm.NewClient(g.client)
	if g.protocol == "consumer" {
		described, err := admin.DescribeConsumerGroups(bounded(g.t), g.name)
		if d := described[g.name]; err == nil && d.State == "Stable" {
			for _, m := range d.Members {
				shares = append(shares, slices.Collect(maps.Keys(m.Assignment[g.name])))
			}
		}
		return shares
	}
	described, err := admin.DescribeGroups(bounded(g.t), g.name)
	if d := described[g.name]; err == nil && d.State == "Stable" {
		for _, m := range d.Members {
			if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) == 1 {
				shares = append(shares, assigned.Topics[0].Partitions)
			}
		}
	}
	return shares
}

func (g *group) awaitCommits(offset int, members ...*child) {
	g.t.Helper()
	awaitBeside(g.t, members, fmt.Sprint("every partition has committed offset ", offset), func() bool {
		committed, err := kadm.NewClient(g.client).FetchOffsets(bounded(g.t), g.name)
		check(g.t, err)
		committed.KeepFunc(func(o kadm.OffsetResponse) bool { return o.At == int64(offset) })
		return len(committed[g.name]) == int(g.partitions)
	})
}
