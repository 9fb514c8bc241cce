package broker_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

func searchClient(t *testing.T, addrs ...string) *kgo.Client {
	client, err := kgo.NewClient(append(find.ClientOptions(), kgo.SeedBrokers(addrs...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// getFind returns the status and the lines of /api/find's answer.
func getFind(t testing.TB, b *broker.Broker, query string, user ...string) (int, []string) {
	t.Helper()
	status, body := httpGet(t, b, "/api/find?"+query, user...)
	return status, strings.Split(strings.TrimSuffix(body, "\n"), "\n")
}

// wantFound requires the same answer on both ports: each partition's offsets as "0:1,2", and "more" if it was cut short.
func wantFound(t *testing.T, client *kgo.Client, b *broker.Broker, topic, terms, want string) {
	t.Helper()
	describe := func(lines []string, truncated bool) string {
		var parts [4][]string
		for _, line := range lines {
			var r struct{ Partition, Offset int }
			must(t, json.Unmarshal([]byte(line), &r))
			parts[r.Partition] = append(parts[r.Partition], fmt.Sprint(r.Offset))
		}
		var text string
		for p, offsets := range parts {
			if offsets != nil {
				text += fmt.Sprintf("%d:%s ", p, strings.Join(offsets, ","))
			}
		}
		return strings.TrimSpace(text + map[bool]string{true: "more"}[truncated])
	}
	q := find.NewQuery(topic)
	params, err := url.ParseQuery(terms)
	must(t, err)
	for name, values := range params {
		for _, value := range values {
			must(t, q.Set(name, value, time.Now()))
		}
	}
	var text strings.Builder
	summary, err := find.Run(t.Context(), find.Via(client), q, patience, func(partition int32, records []record.Record) error {
		return find.WriteJSON(&text, topic, partition, records)
	})
	must(t, err)
	wantEqual(t, terms+" on the Kafka port", describe(slices.Collect(strings.Lines(text.String())), summary.Truncated), want)
	status, lines := getFind(t, b, "topic="+topic+"&"+terms)
	last := lines[len(lines)-1]
	wantEqual(t, terms+" ends well", status == http.StatusOK && strings.HasPrefix(last, `{"done":true,"scanned":`), true)
	wantEqual(t, terms+" on the HTTP port", describe(lines[:len(lines)-1], strings.HasSuffix(last, `"truncated":true}`)), want)
}

func TestFindSearchesAllBrokersAndFollowsAFailover(t *testing.T) {
	c := startCluster(t, 3, withHTTP)
	c.createAssigned("t", [][]int32{{1, 2, 3}, {2, 3, 1}, {3, 1, 2}, {3, 2, 1}}, "key.index=true")
	client := searchClient(t, c.addrs()...)
	var records []*kgo.Record
	for i := range 30 { // ten in each partition but the last, too large for one page
		records = append(records, &kgo.Record{
			Topic: "t", Partition: int32(i % 3), Timestamp: time.UnixMilli(1_700_000_000_000 + int64(i^1)), Key: fmt.Append(nil, "k", i%7),
			Value: fmt.Appendf(nil, "<%d>%150000s", i, ""), Headers: []kgo.RecordHeader{{Key: "tens", Value: fmt.Append(nil, i/10)}},
		})
	}
	must(t, client.ProduceSync(t.Context(), records...).FirstErr())
	for terms, want := range map[string]string{
		"key=k3":                                "0:1,8 1:3 2:5",
		"key=k3&header=tens=1":                  "1:3 2:5",
		"key=k3&last=1":                         "0:8 1:3 2:5",
		"contains=<29>":                         "2:9",
		"contains=<30>&last=3":                  "",
		"partition=1":                           "1:0,1,2,3,4,5,6,7,8,9",
		"partition=1&limit=3":                   "1:0,1,2 more",
		"partition=1&last=3&limit=3":            "1:7,8,9",
		"partition=0&partition=2&from=4&to=6":   "0:4,5 2:4,5",
		"last=2&to=5":                           "0:3,4 1:3,4 2:3,4",
		"last=99&from=8":                        "0:8,9 1:8,9 2:8,9",
		"from=99":                               "",
		"from=@1700000000003&to=@1700000000005": "2:0,1",
	} {
		wantFound(t, client, c.running[1], "t", terms, want)
	}
	_, lines := getFind(t, c.running[1], "topic=t&limit=4")
	wantEqual(t, "lines under a limit for all brokers", len(lines), 5)

	q, offsets := find.NewQuery("t"), []int64(nil)
	q.Partitions = []int32{1}
	_, err := find.Run(t.Context(), find.Via(client), q, patience, func(_ int32, page []record.Record) error {
		for _, r := range page {
			offsets = append(offsets, r.Offset)
		}
		if len(offsets) < 10 && c.running[2] != nil {
			c.stop(2)
		}
		return nil
	})
	must(t, err)
	wantEqual(t, "offsets across a failover", fmt.Sprint(offsets, c.ids()), "[0 1 2 3 4 5 6 7 8 9] [1 3]")
}

func TestFindShowsOnlyCommittedRecords(t *testing.T) {
	b := start(t, append([]string{withHTTP}, smallStateTopics...)...)
	x, client := newTransactor(newTopic(dial(t, b), 1)), searchClient(t, b.Addr())
	for _, commit := range []bool{true, false, true, false} {
		x.write(newProduce, 0, "v")
		x = x.end(newEnd, commit)
	}
	x.write(newProduce, 0, "open")
	x.store(batchOf("behind the open one"))
	wantFound(t, client, b, x.name, "", "0:0,4")
	wantFound(t, client, b, x.name, "last=1", "0:4")
	x.end(newEnd, true)
	wantFound(t, client, b, x.name, "last=3", "0:4,8,9")
}

func TestFindFailsIfItsTopicIsCreatedAgain(t *testing.T) {
	b := start(t)
	tp, pages := newTopic(dial(t, b), 1), 0
	large := strings.Repeat("v", 600_000) // two end a page
	for range 3 {
		tp.store(batchOf(large))
	}
	_, err := find.Run(t.Context(), find.Via(searchClient(t, b.Addr())), find.NewQuery(tp.name), patience, func(int32, []record.Record) error {
		if pages++; pages == 1 {
			tp.delete()
			tp.id = createTopic(tp.client, tp.name, 1)
			tp.store(batchOf("a", "b", "c"))
		}
		return nil
	})
	wantEqual(t, "pages and the error", fmt.Sprint(pages, err), "1 the topic was deleted and created again during the search")
}

func TestFindOverHTTPKeepsToItsFormat(t *testing.T) {
	b := start(t, withHTTP)
	tp := newTopic(dial(t, b), 1)
	tp.store(record.Build(record.BuildOptions{}, record.Record{Timestamp: 5, Key: []byte{0xff}, Headers: []record.Header{{Key: "h", Value: []byte{}}}}))
	_, lines := getFind(t, b, "key=%FF&topic="+tp.name)
	wantEqual(t, "the answer", strings.Join(lines, "\n"), `{"topic":"`+tp.name+`","partition":0,"offset":0,"timestamp":5,"key_base64":"/w==","value":null,"headers":[{"key":"h","value":""}]}`+
		"\n"+`{"done":true,"scanned":1,"truncated":false}`)
	for query, want := range map[string]int{
		"": http.StatusBadRequest, "topic=missing": http.StatusNotFound, "topic=T&partition=1": http.StatusBadRequest, "topic=T&kye=a": http.StatusBadRequest,
		"topic=T&limit=0": http.StatusBadRequest, "topic=T&limit=10001": http.StatusBadRequest, "topic=T&from=soon": http.StatusBadRequest, "topic=T&key=%": http.StatusBadRequest,
	} {
		status, lines := getFind(t, b, strings.Replace(query, "T", tp.name, 1))
		wantEqual(t, query, status, want)
		wantEqual(t, query+" says why", len(lines) == 1 && strings.HasPrefix(lines[0], `{"error":"`), true)
	}
}

func browsing(topic string) *find.Request {
	return &find.Request{Topic: topic, Filter: find.NewQuery(topic).Filter, MaxRecords: 1000, Cursors: []find.Cursor{{To: math.MaxInt64}}}
}

func TestFindFollowsLoginsACLsAndQuotas(t *testing.T) {
	b := startSecured(t, withHTTP)
	tp := newTopic(b.admin, 1)
	tp.store(batchOf(strings.Repeat("v", 100_000), "next"))
	b.admin.putUser("alice")
	b.dial(onSASL).wantTurnedAway(browsing(tp.name))
	status, _ := getFind(t, b.Broker, "topic="+tp.name)
	wantEqual(t, "with no login", status, http.StatusUnauthorized)

	alice := b.as("alice")
	b.admin.grant("alice", "Describe Topic "+tp.name, "Write Topic "+tp.name, "Alter Cluster")
	for _, name := range []string{tp.name, "missing"} {
		part := call[*find.Response](alice, browsing(name)).Parts[0]
		wantEqual(t, "without Read", fmt.Sprint(refusal.Code(part.Err), part.Records), fmt.Sprint(kerr.TopicAuthorizationFailed.Code, " []"))
		status, _ = getFind(t, b.Broker, "topic="+name, "alice")
		wantEqual(t, "without Read, over HTTP", status, http.StatusForbidden)
	}

	b.admin.regrant("alice", "Read Topic "+tp.name)
	wantEqual(t, "with Read", len(call[*find.Response](alice, browsing(tp.name)).Parts[0].Records), 2)
	_, lines := getFind(t, b.Broker, "topic="+tp.name, "alice")
	wantEqual(t, "with Read, over HTTP", len(lines), 3)

	b.admin.setQuota("user=alice", "consumer_byte_rate", 10)
	getFind(t, b.Broker, "limit=1&topic="+tp.name, "alice") // earns an hour's pause
	impatient := http.Client{Timeout: 200 * time.Millisecond}
	if resp, err := impatient.Get("http://alice:" + url.PathEscape(password) + "@" + b.HTTPAddr() + "/api/find?topic=" + tp.name); err == nil {
		t.Error("a search over its quota got", resp.Status, resp.Body.Close())
	}
	b.admin.setQuota("user=alice", "consumer_byte_rate", 20)
	resp := call[*find.Response](alice, browsing(tp.name))
	wantEqual(t, "a page ends at the quota, and earns a pause", fmt.Sprint(len(resp.Parts[0].Records), resp.ThrottleMs > 60_000), "1 true")
}

func TestFindOverHTTPReachesOtherBrokersOnlyUnderItsCallersACLs(t *testing.T) {
	c := startCluster(t, 2, newAuthority(t).settings(withHTTP, "inter.broker.listener.name=SASL_SSL", "superuser=root:"+password)...)
	tp := c.assignedTopic("t", [][]int32{{2}})
	tp.store(batchOf("a"))
	tp.putUser("alice")
	status, _ := getFind(t, c.running[1], "topic=t", "alice")
	wantEqual(t, "without Read", status, http.StatusForbidden)
	tp.grant("alice", "Read Topic t")
	_, lines := getFind(t, c.running[1], "topic=t", "alice")
	wantEqual(t, "with Read", len(lines) == 2 && strings.Contains(lines[0], `"value":"a"`), true)
}

func TestOnlyWeirsOwnClientIsToldOfFind(t *testing.T) {
	c := dial(t, start(t))
	for name, want := range map[string]bool{find.SoftwareName: true, "apache-kafka-java": false} {
		keys := call[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: name, ClientSoftwareVersion: "1"}).ApiKeys
		wantEqual(t, name, keys[len(keys)-1].ApiKey == find.APIKey, want)
	}
}

func TestFindTakesAnyCursorAndRefusesAnOversizedRequest(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	tp.store(batchOf("a", "b"))
	req := browsing(tp.name)
	req.Cursors = []find.Cursor{{Partition: -1}, {Partition: 1}, {From: math.MinInt64, To: math.MinInt64}, {From: math.MaxInt64}, {From: -5, To: 9}}
	var got []string
	for len(req.Cursors) > 0 {
		for _, part := range call[*find.Response](tp.client, req).Parts {
			got, req.Cursors = append(got, fmt.Sprint(refusal.Code(part.Err), "/", len(part.Records))), req.Cursors[1:]
		}
	}
	wantEqual(t, "codes and records", fmt.Sprint(got), "[3/0 3/0 0/0 0/0 0/2]")
	req.Cursors = make([]find.Cursor, find.MaxCursors+1)
	tp.wantTurnedAway(req)
}
