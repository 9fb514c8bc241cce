//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/testsize"
)

// A connectWorker is Kafka Connect in distributed mode.
type connectWorker struct {
	*child
	url string
}

// call returns the body of a successful answer from the REST API, and else nothing.
func (w connectWorker) call(method, path string, body any) string {
	w.t.Helper()
	encoded, err := json.Marshal(body)
	check(w.t, err)
	req, err := http.NewRequestWithContext(bounded(w.t), method, w.url+path, bytes.NewReader(encoded))
	check(w.t, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "" // it is not up yet
	}
	answer, err := io.ReadAll(resp.Body)
	check(w.t, err)
	if check(w.t, resp.Body.Close()); resp.StatusCode >= http.StatusMultipleChoices {
		return ""
	}
	return string(answer)
}

// connectClassPath has Connect 4.4, and the older file connectors with the one class that they miss in it.
func connectClassPath(t *testing.T) string {
	connectors, err := filepath.Glob(mirrorLibs + "/connect-file-*.jar")
	check(t, err)
	classes := t.TempDir()
	run(t, command(t, "javac", "-J-XX:TieredStopAtLevel=1", "-d", classes, "testdata/AppInfoParser.java"), nil)
	return strings.Join(append(connectors, classes, kafkaLibs+"/*"), ":")
}

// TestConnectCopiesAFileAcrossRestarts has a source put a file's lines in a topic, exactly once, and a sink write them to
// another file. A new worker must find the connectors and their offsets in the brokers. The full form also kills a worker and a broker.
func TestConnectCopiesAFileAcrossRestarts(t *testing.T) {
	t.Parallel()
	c := startCluster(t, session(longSession), set("group.initial.rebalance.delay.ms", 0),
		set("offsets.topic.num.partitions", 3), set("transaction.state.log.num.partitions", 3))
	addr, in, out := freeAddr(t), filepath.Join(t.TempDir(), "in"), filepath.Join(t.TempDir(), "out")
	const converter = "org.apache.kafka.connect.storage.StringConverter"
	settings := writeLines(t, "bootstrap.servers="+strings.Join(c.Addrs(), ","), "group.id=connect", "listeners=http://"+addr,
		"key.converter="+converter, "value.converter="+converter, "exactly.once.source.support=enabled",
		"config.storage.topic=connect-configs", "offset.storage.topic=connect-offsets", "status.storage.topic=connect-status",
		"offset.flush.interval.ms=200", "scheduled.rebalance.max.delay.ms=0", "consumer.session.timeout.ms=10000", "plugin.discovery=service_load")
	classPath := connectClassPath(t)
	start := func() connectWorker {
		cmd := exec.Command("java", "-Xmx512m", "-Dlog4j2.level=WARN", "-cp", classPath, "org.apache.kafka.connect.cli.ConnectDistributed", settings)
		return connectWorker{startChild(t, briefly(cmd)), "http://" + addr}
	}

	w := start()
	for name, connector := range map[string]map[string]string{
		"source": {"connector.class": "FileStreamSource", "file": in, "topic": "lines", "topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "3"},
		"sink":   {"connector.class": "FileStreamSink", "file": out, "topics": "lines", "consumer.override.isolation.level": "read_committed"},
	} {
		w.await("the worker takes the "+name, func() bool { return w.call(http.MethodPut, "/connectors/"+name+"/config", connector) != "" })
	}
	source, err := os.Create(in)
	check(t, err)
	defer func() { check(t, source.Close()) }()
	var lines []string
	copyMore := func() (copied []string) {
		for range testsize.Pick(100, 5000) {
			lines = append(lines, fmt.Sprint("line-", len(lines)))
			_, err := fmt.Fprintln(source, lines[len(lines)-1])
			check(t, err)
		}
		w.await("the sink has the last line", func() bool {
			written, _ := os.ReadFile(out) // the sink makes it
			copied = strings.Fields(string(written))
			return slices.Contains(copied, lines[len(lines)-1])
		})
		return copied
	}

	copyMore()
	check(t, w.cmd.Process.Signal(syscall.SIGTERM))
	<-w.exited
	w = start()
	if copied := copyMore(); !slices.Equal(copied, lines) {
		t.Errorf("after a restart, the sink has %d lines for the source's %d", len(copied), len(lines))
	}
	if testsize.Pick(false, true) {
		w.kill()
		c.Brokers[0].Kill()
		w = start()
		if copied := copyMore(); !slices.Equal(slices.Compact(slices.Sorted(slices.Values(copied))), slices.Sorted(slices.Values(lines))) {
			t.Error("after a kill, the sink lacks some lines") // it may repeat some
		}
	}

	size, err := source.Seek(0, io.SeekCurrent)
	check(t, err)
	for path, want := range map[string]string{
		"source/status": `"tasks":[{"id":0,"state":"RUNNING"`, "sink/status": `"tasks":[{"id":0,"state":"RUNNING"`,
		"source/offsets": fmt.Sprintf(`{"position":%d}`, size), "sink/offsets": `"kafka_topic":"lines"`,
	} {
		w.await(path+" has "+want, func() bool { return strings.Contains(w.call(http.MethodGet, "/connectors/"+path, nil), want) })
	}
	var stored []string
	reader := connect(t, c.Brokers[1], kgo.ConsumeTopics("lines"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	consume(t, reader, len(lines), func(r *kgo.Record) { stored = append(stored, string(r.Value)) })
	if !slices.Equal(stored, lines) {
		t.Error("the topic does not hold each line once")
	}
}
