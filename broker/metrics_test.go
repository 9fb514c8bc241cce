package broker_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const sentBySendfile = `network_sent_bytes_total{via="sendfile"}`

func TestMetricsCountTraffic(t *testing.T) {
	b := start(t, withHTTP, "num.network.threads=3")
	tp := newTopic(dial(t, b), 1)
	idle := scrape(t, b)
	small, large := batchOf("a", "b", "c"), batchOf(strings.Repeat("x", 100_000))
	for range 3 { // on each loop, in a pipeline
		other, req := tp.on(b), tp.produceOf(small)
		other.send(req, req)
		receive[*kmsg.ProduceResponse](other.client, req)
		receive[*kmsg.ProduceResponse](other.client, req)
	}
	tp.produce(tp.produceOf(small[:len(small)-1]))
	tp.fetch(tp.fetchOf(0))
	stored := float64(6 * len(small))
	scrape(t, b).want(t, samples{"fetched_bytes_total": stored, sentBySendfile: 0})

	tp.store(large)
	tp.fetch(tp.fetchOf(18))
	waiting := tp.fetchOf(19)
	waiting.MinBytes, waiting.MaxWaitMillis = 1, 60
	tp.fetch(waiting)
	stored += float64(len(large))
	got := scrape(t, b)
	got.want(t, samples{
		"produced_records_total": 19, "produced_bytes_total": stored, "produce_errors_total": 1, "fetched_bytes_total": stored,
		requestCount("Produce"): 8, requestCount("Fetch"): 3, requestCount("CreateTopics"): 1, sentBySendfile: float64(len(large)),
		"connections": 4, "log_bytes": stored, `topic_bytes{topic="` + tp.name + `"}`: stored, "ready": 1, "controller": 1, "replicas": 1,
	})
	for name, least := range map[string]float64{
		"network_received_bytes_total": stored, `network_sent_bytes_total{via="write"}`: float64(6 * len(small)),
		`request_duration_seconds_sum{api="Fetch"}`: 0.06, `request_duration_seconds_sum{api="Produce"}`: 1e-6,
		"sync_duration_seconds_count": idle["sync_duration_seconds_count"] + 4, "disk_free_bytes": 1, "disk_size_bytes": got["disk_free_bytes"],
	} {
		if got[name] < least {
			t.Errorf("%s: got %v, want at least %v", name, got[name], least)
		}
	}
}

func TestMetricsCountNoSendfileUnderTLS(t *testing.T) {
	b := startSecured(t, withHTTP)
	b.admin.putUser("scraper")
	b.admin.grant("scraper", "Describe Cluster", "Read Topic topic-*")
	tp, large := newTopic(b.admin, 1), batchOf(strings.Repeat("x", 100_000))
	tp.store(large)
	tp.client = b.dial(onSASLSSL).as("scraper")
	tp.fetch(tp.fetchOf(0))
	scrape(t, b.Broker, "scraper").want(t, samples{"fetched_bytes_total": float64(len(large)), sentBySendfile: 0})
}

func TestMetricsDoNotGrowWithTopicsOrGroups(t *testing.T) {
	b := startCoordinator(t, withHTTP, "metrics.max.names=3")
	c, g := dial(t, b), newGroup(t, b)
	grow := func(from, to int) samples {
		for i := from; i < to; i++ { // group i is i records behind
			tp := newTopic(c, 20)
			tp.store(batchOf(make([]string, i+1)...))
			g.id = fmt.Sprint("g", i)
			g.wantCommit(g.commitOf(tp, 1), nil)
		}
		return scrape(t, b)
	}
	few, many := grow(0, 3), grow(3, 30)
	wantEqual(t, "series", len(many), len(few))
	many.want(t, samples{
		"groups": 30, "all_groups_lag_records": 29 * 30 / 2, "all_groups_unknown_lags": 0, "cluster_partitions": 30*20 + 1,
		`group_lag_records{group="g29"}`: 29, `group_lag_records{group="g27"}`: 27, `group_members{group="g27"}`: 0, requestCount("OffsetCommit"): 30,
	})
}

func TestMetricsTakeAnyGroupID(t *testing.T) {
	b := startCoordinator(t, withHTTP)
	tp, g, long := newTopic(dial(t, b), 1), newGroup(t, b), strings.Repeat("é", 255)
	tp.store(batchOf("a", "b", "c"))
	for _, g.id = range []string{"\xff", "\xfe", long + "1", long + "2", "a\"\n\\} 1"} {
		g.wantCommit(g.commitOf(tp, 1), nil)
	}
	g.id = "ahead"
	g.wantCommit(g.commitOf(tp, 100), nil)
	scrape(t, b).want(t, samples{
		"group_lag_records{group=\"\uFFFD\"}": 4, `group_lag_records{group="` + long + `"}`: 4,
		`group_lag_records{group="a\"\n\\} 1"}`: 2, `group_lag_records{group="ahead"}`: 0,
	})
}

func TestMetricsFollowTheConventionsAndTheManual(t *testing.T) {
	b := startCoordinator(t, withHTTP)
	g := newGroup(t, b)
	g.wantCommit(g.commitOf(newTopic(g.client, 1), 0), nil)
	_, text := httpGet(t, b, "/metrics")
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	must(t, err)
	wantEqual(t, "problems", fmt.Sprint(problems), "[]")

	page, err := os.ReadFile("../docs/operations.md")
	must(t, err)
	namesIn := func(text, pattern string) string {
		names := map[string]bool{}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			names[match[1]] = true
		}
		return fmt.Sprint(names)
	}
	wantEqual(t, "the manual's metrics", namesIn(string(page), "`(weir_\\w+)"), namesIn(text, `# TYPE (weir_\w+)`))
}
