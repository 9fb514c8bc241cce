//go:build e2e

package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
)

// markup is a name or a value that would act if a page took it for more than text.
const markup = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>&amp;"'#?%/\`

// TestWatchingACluster follows three brokers under load, with a scraper and a browser, while they fail one by one.
// WEIR_TEST_SHOTS names a folder for screenshots.
func TestWatchingACluster(t *testing.T) {
	c := newCluster(t, zooKeeperAddr(t), session(longSession), "--log-format=json", set("offsets.topic.num.partitions", 3), set("group.initial.rebalance.delay.ms", 0))
	var addrs []string
	for range 3 {
		addr := freeAddr(t)
		addrs = append(addrs, addr)
		c.start(c.add("--http", addr))
	}
	first, second, third := c.Brokers[0], c.Brokers[1], c.Brokers[2]
	c.create("orders", c.Brokers)
	c.create("strict", c.Brokers[:1], "min.insync.replicas", "3")
	check(t, c.CreateTopic(bounded(t), "lonely", 1, c.Brokers[2:], nil))
	spare := testsize.Pick(1000, 10_000)
	addTopicsToShow(t, c, spare)
	l := c.load("orders")
	keepConsuming(t, first, "billing", "orders")

	var healthy, degraded scrape
	eventually(t, "the metrics show a healthy cluster at work", func() bool {
		healthy = scrapeOf(t, addrs...)
		return healthy.sum(`weir_group_members.*"billing"`) == 1 && healthy.sum("weir_fetched_bytes_total") > 0 &&
			healthy.sum("weir_under_replicated") == 0 && healthy.sum(`weir_group_lag_records.*img`) == 3
	})
	if series := len(healthy) / len(addrs); series > 1000 {
		t.Errorf("a broker has %d series", series)
	}
	browse(t, []string{"http://" + addrs[0], markup, fmt.Sprint(spare)}, map[string]func(){
		"freeze 2": func() { check(t, second.Freeze()) },
		"thaw 2":   func() { check(t, second.Thaw()) },
		"kill 3":   third.Kill,
		"kill 1": func() {
			l.progress()
			eventually(t, "the metrics show a broker down", func() bool {
				degraded = scrapeOf(t, addrs[:2]...)
				return degraded.sum(`weir_cluster_brokers.*"down"`) == 2 && degraded.sum("weir_under_min_isr") == 1 && degraded.sum(`weir_group_lag_records.*img`) == 3
			})
			first.Kill()
			second.Kill()
		},
	})
	// Orders, the groups' topic, strict and odd have a replica on each broker.
	for pattern, want := range map[string]int{
		"weir_controller": 1, "weir_cluster_offline_partitions": 2 * 1, "weir_under_replicated": 3 + 3 + 1 + 1, "weir_led_partitions": 8 + spare,
	} {
		if got := degraded.sum(pattern); got != float64(want) {
			t.Errorf("%s adds up to %v, want %d", pattern, got, want)
		}
	}
	for _, addr := range addrs[:2] {
		if produced := "weir_produced_records_total.*" + addr; degraded.sum(produced) <= healthy.sum(produced) {
			t.Errorf("%s has not grown", produced)
		}
	}
	if output := first.Log(); !strings.Contains(output, `"level":"WARN","msg":"a broker is gone`) || strings.Contains(output, "level=") {
		t.Errorf("the log is not JSON:\n%s", output)
	}
	checkRules(t, healthy, degraded, "WeirBrokerDown", "WeirPartitionsOffline", "WeirPartitionsUnderMinISR", "WeirPartitionsUnderReplicated")
}

// addTopicsToShow adds many empty topics, and one whose records and whose group are hard to show.
func addTopicsToShow(t *testing.T, c *cluster, topics int) {
	client, many := connect(t, c.Brokers[0]), &kmsg.CreateTopicsRequest{TimeoutMillis: int32(patience.Milliseconds())}
	for i := range topics {
		many.Topics = append(many.Topics, kmsg.CreateTopicsRequestTopic{
			Topic: fmt.Sprintf("spare-%05d", i), NumPartitions: -1, ReplicationFactor: -1,
			ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1}}},
		})
	}
	_, err := many.RequestWith(bounded(t), client)
	check(t, err)
	c.create("odd", c.Brokers[1:2])
	check(t, client.ProduceSync(bounded(t),
		&kgo.Record{Topic: "odd", Key: []byte(markup), Value: []byte(markup), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte(markup)}}},
		&kgo.Record{Topic: "odd", Key: []byte{0xff, 0}, Value: []byte{0xfe, 1, 2}},
		&kgo.Record{Topic: "odd", Key: []byte{}},
		&kgo.Record{Topic: "odd", Key: []byte("\u202elong"), Value: []byte(strings.Repeat("é", 100_000) + "needle")},
	).FirstErr())
	var offsets kadm.Offsets
	offsets.AddOffset("odd", 0, 1, -1)
	check(t, kadm.NewClient(client).CommitAllOffsets(bounded(t), markup, offsets))
}

// keepConsuming runs a member of a group until the test ends.
func keepConsuming(t *testing.T, b *launch.Broker, group, topic string) {
	var polling sync.WaitGroup
	client := connect(t, b, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.ClientID(markup), kgo.DisableAutoCommit(), kgo.WithContext(t.Context()),
		kgo.FetchMinBytes(1<<20), kgo.FetchMaxWait(100*time.Millisecond))
	t.Cleanup(polling.Wait)
	polling.Go(func() {
		for t.Context().Err() == nil {
			client.PollFetches(t.Context())
			_ = client.CommitUncommittedOffsets(t.Context()) // its coordinator may be down
		}
	})
}

// browse runs testdata/console.js in Chromium, and does what each line that it prints asks for.
func browse(t *testing.T, args []string, actions map[string]func()) {
	t.Helper()
	chromium, err := exec.LookPath(cmp.Or(os.Getenv("WEIR_TEST_CHROMIUM"), "chromium"))
	check(t, err)
	modules, err := filepath.Abs("../.cache/console/node_modules")
	check(t, err)
	cmd := command(t, "node", append([]string{"testdata/console.js", chromium, os.Getenv("WEIR_TEST_SHOTS")}, args...)...)
	cmd.Env, cmd.Stderr = append(cmd.Env, "NODE_PATH="+modules), t.Output()
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it closes the browser
	requests, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	for lines := bufio.NewScanner(requests); lines.Scan(); {
		actions[lines.Text()]()
	}
	check(t, cmd.Wait())
}
