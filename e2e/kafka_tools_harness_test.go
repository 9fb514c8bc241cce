//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
)

// toolClasses has the class that each of Kafka's scripts starts, without the script's kafka- and .sh.
var toolClasses = map[string]string{
	"acls": "AclCommand", "broker-api-versions": "BrokerApiVersionsCommand", "cluster": "ClusterTool", "configs": "ConfigCommand",
	"console-consumer": "consumer.ConsoleConsumer", "console-producer": "ConsoleProducer",
	"consumer-groups": "consumer.group.ConsumerGroupCommand", "consumer-perf-test": "ConsumerPerformance",
	"delete-records": "DeleteRecordsCommand", "e2e-latency": "EndToEndLatency", "features": "FeatureCommand",
	"get-offsets": "GetOffsetShell", "groups": "GroupsCommand", "leader-election": "LeaderElectionCommand", "log-dirs": "LogDirsCommand",
	"producer-perf-test": "ProducerPerformance", "reassign-partitions": "reassign.ReassignPartitionsCommand",
	"share-groups": "consumer.group.ShareGroupCommand", "console-share-consumer": "consumer.ConsoleShareConsumer",
	"topics": "TopicCommand", "transactions": "TransactionsCommand",
}

// kafkaTools runs Kafka's tools, all in one JVM. Its methods end the test on any error.
type kafkaTools struct {
	t        *testing.T
	addr     string
	requests *json.Encoder
	answers  *json.Decoder
}

func startKafkaTools(t *testing.T, addr string) kafkaTools {
	t.Helper()
	jars, err := launch.FindJars(kafkaLibs)
	check(t, err)
	cmd := briefly(jars.Tool(t.Context(), "testdata/Tools.java"))
	var log bytes.Buffer
	cmd.Stderr = &log
	requests, err := cmd.StdinPipe()
	check(t, err)
	answers, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // the test's context has ended it
			t.Logf("the tools logged:\n%s", tail(log.Bytes()))
		}
	})
	return kafkaTools{t, addr, json.NewEncoder(requests), json.NewDecoder(answers)}
}

// A toolResult is how a tool ended. In its output, each run of blanks is one space.
type toolResult struct {
	t       *testing.T
	command string
	Status  int
	Output  string
}

var blanks = regexp.MustCompile(`[ \t]+`)

// feed runs a command line, which starts with a name in toolClasses and has no quotes. The address of the
// brokers goes in place of the word @, or else first.
func (k kafkaTools) feed(input string, words ...string) toolResult {
	k.t.Helper()
	r := toolResult{t: k.t, command: strings.Join(words, " ")}
	args := strings.Fields(r.command)
	if !slices.Contains(args, "@") {
		args = slices.Insert(args, 1, "@")
	}
	at := slices.Index(args, "@")
	args = slices.Replace(args, at, at+1, "--bootstrap-server", k.addr)
	check(k.t, k.requests.Encode(map[string]any{"Class": toolClasses[args[0]], "Args": args[1:], "Input": input}))
	answered := make(chan error, 1)
	go func() { answered <- k.answers.Decode(&r) }()
	select {
	case err := <-answered:
		check(k.t, err)
	case <-bounded(k.t).Done():
		k.t.Fatalf("%v still runs", words)
	}
	r.Output = strings.ReplaceAll(blanks.ReplaceAllString(r.Output, " "), " \n", "\n")
	k.t.Logf("$ %s\n%.1500s", r.command, r.Output)
	return r
}

func (k kafkaTools) run(words ...string) toolResult {
	k.t.Helper()
	return k.feed("", words...)
}

// has says whether the output matches a pattern, in which ^ and $ are about lines.
func (r toolResult) has(pattern string) bool {
	return regexp.MustCompile("(?m)" + pattern).MatchString(r.Output)
}

// prints wants success and a match of each pattern. Many of the tools report a failure only in their output.
func (r toolResult) prints(patterns ...string) toolResult {
	r.t.Helper()
	if r.has(`Exception|^Error`) {
		r.t.Fatalf("%s reported an error:\n%.4000s", r.command, r.Output)
	}
	return r.ends(0, patterns...)
}

func (r toolResult) ends(status int, patterns ...string) toolResult {
	r.t.Helper()
	if i := slices.IndexFunc(patterns, func(p string) bool { return !r.has(p) }); i >= 0 || r.Status != status {
		r.t.Fatalf("%s should end with status %d and print %q, but ended with %d:\n%.4000s", r.command, status, patterns[max(i, 0):], r.Status, r.Output)
	}
	return r
}

func (r toolResult) omits(pattern string) {
	r.t.Helper()
	if r.has(pattern) {
		r.t.Fatalf("%s printed %q:\n%.4000s", r.command, pattern, r.Output)
	}
}
