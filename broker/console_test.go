package broker_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/broker/monitor"
)

// view gets what a page of the console would.
func view[T any](t testing.TB, b *broker.Broker, path string, user ...string) (answer T) {
	t.Helper()
	status, body := httpGet(t, b, "/api/"+path, user...)
	if status != http.StatusOK {
		t.Fatalf("%s: got %d %s", path, status, body)
	}
	must(t, json.Unmarshal([]byte(body), &answer))
	return answer
}

func wantStatus(t testing.TB, b *broker.Broker, want int, path string, user ...string) {
	t.Helper()
	status, _ := httpGet(t, b, path, user...)
	wantEqual(t, fmt.Sprint(path, " for ", user), status, want)
}

func column[Row any](rows []Row, cell func(Row) any) string {
	var cells []any
	for _, row := range rows {
		cells = append(cells, cell(row))
	}
	return fmt.Sprint(cells)
}

func TestConsoleShowsWhatAUserMayDescribe(t *testing.T) {
	b := startSecured(t, quickGroups(withHTTP)...)
	call[*kmsg.FindCoordinatorResponse](b.admin, &kmsg.FindCoordinatorRequest{})
	g := newGroup(t, b.Broker)
	awaitGroups(t, "the shard to load", func() bool { return g.describe().ErrorCode == 0 })
	for _, name := range []string{"open", "hidden"} {
		tp := topic{b.admin, name, createTopic(b.admin, name, 1, "retention.ms=-1")}
		tp.store(batchOf("a", "b", "c"))
		for _, g.id = range []string{"mine", "hidden"} {
			g.wantCommit(g.commitOf(tp, 1), nil)
		}
	}
	b.admin.putUser("alice")
	b.admin.grant("alice", "Describe Topic open", "Describe Group mine")

	for _, path := range []string{"/", "/console/main.js", "/metrics", "/api/cluster", "/api/topics", "/api/topic?name=open", "/api/groups", "/api/group?name=mine"} {
		wantStatus(t, b.Broker, http.StatusUnauthorized, path)
		status, body := httpGet(t, b.Broker, path, "alice")
		wantEqual(t, path+" is served", status == http.StatusOK, path != "/metrics")
		wantEqual(t, path+" names what is hidden", strings.HasPrefix(path, "/api") && has(body, "hidden", "__consumer_offsets"), false)
	}
	for _, path := range []string{"/api/topic?name=hidden", "/api/topic?name=none", "/api/group?name=hidden", "/api/group?name=none"} {
		wantStatus(t, b.Broker, http.StatusNotFound, path, "alice")
	}
	sight := func() string {
		c, tp := view[monitor.Cluster](t, b.Broker, "cluster", "alice"), view[monitor.TopicDetail](t, b.Broker, "topic?name=open", "alice")
		listed := view[monitor.Page[monitor.Topic]](t, b.Broker, "topics?q=open", "alice").Rows[0]
		return fmt.Sprintf("partitions %d, vitals %v, sizes %v %v, settings %v, readable %v, lag %d %d",
			c.Partitions, c.Brokers[0].Vitals != nil, listed.Bytes > 0, tp.Rows[0].Bytes > 0, tp.Settings, tp.Readable,
			view[monitor.GroupList](t, b.Broker, "groups", "alice").Rows[0].Records, view[monitor.GroupDetail](t, b.Broker, "group?name=mine", "alice").Group.Records)
	}
	wantEqual(t, "with few rights", sight(), "partitions 1, vitals false, sizes false false, settings map[], readable false, lag 2 2")
	b.admin.grant("alice", "Describe Cluster", "DescribeConfigs Topic open", "Read Topic open", "Describe Topic hidden")
	wantEqual(t, "with more", sight(), "partitions 2, vitals true, sizes true true, settings map[retention.ms:-1], readable true, lag 4 4")
	wantStatus(t, b.Broker, http.StatusOK, "/metrics", "alice")
}

func TestConsoleFiltersSortsAndPages(t *testing.T) {
	b := start(t, withHTTP)
	c, many := dial(t, b), &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30000}
	for i := range 1010 { // more than a question names
		many.Topics = append(many.Topics, shapedTopic(fmt.Sprintf("T%04d", i), 1, 1))
	}
	c.wantDone(many)
	topic{c, "wide", createTopic(c, "wide", 60)}.store(batchOf("a", "b"))
	topic{c, "large", createTopic(c, "large", 1)}.store(batchOf(strings.Repeat("x", 1000)))
	for query, want := range map[string]string{
		"": "0+50/1012 T0000", "page=1": "50+50/1012 T0050", "page=999999999999999999": "1000+12/1012 T1000", "page=-1": "0+50/1012 T0000",
		"q=t100": "0+10/10 T1000", "sort=partitions": "0+50/1012 wide", "sort=records": "0+50/1012 wide", "sort=bytes": "0+50/1012 large",
	} {
		p := view[monitor.Page[monitor.Topic]](t, b, "topics?"+query)
		wantEqual(t, query, fmt.Sprintf("%d+%d/%d %s", p.First, len(p.Rows), p.Total, p.Rows[0].Name), want)
	}
	wantEqual(t, "no match", view[monitor.Page[monitor.Topic]](t, b, "topics?q=none&page=3").Total, 0)
	wantEqual(t, "partitions", view[monitor.TopicDetail](t, b, "topic?name=wide&page=1").Rows[9].Index, 59)
	wantEqual(t, "no groups yet", view[monitor.GroupList](t, b, "groups").Complete, true)
	wantStatus(t, b, http.StatusNotFound, "/api/group?name=none")
}

// The group's id is not UTF-8, and its coordinator, its partitions' leaders and the console are on different brokers.
func TestLagAcrossBrokers(t *testing.T) {
	c := startCluster(t, 3, quickGroups(withHTTP, "offsets.topic.replication.factor=1")...)
	coordinator := call[*kmsg.FindCoordinatorResponse](c.dial(1), &kmsg.FindCoordinatorRequest{}).NodeID
	leader, watcher := coordinator%3+1, c.running[(coordinator+1)%3+1]
	g := newGroup(t, c.running[coordinator])
	g.id = "a b\xff"
	c.until("the shard loads", func() bool { return g.describe().ErrorCode == 0 })
	for name, id := range map[string]int32{"far": leader, "near": coordinator} {
		tp := topic{c.dial(id), name, c.createAssigned(name, [][]int32{{id}})}
		tp.store(batchOf(strings.Split(name, "")...))
		g.wantCommit(g.commitOf(tp, 1), nil)
	}
	const path = "group?name=a+b%FF"
	sight := func() string {
		list := view[monitor.GroupList](t, watcher, "groups")
		return column(list.Rows, func(g monitor.Group) any { return fmt.Sprintf("%q %v", g.ID, g.Lag) }) +
			column(view[monitor.GroupDetail](t, watcher, path).Rows, func(p monitor.Position) any { return fmt.Sprint(p.Offset, p.End, p.Lag) })
	}
	wantEqual(t, "with all up", sight(), `["a b\xff" {5 0}][1 3 {2 0} 1 4 {3 0}]`)
	scrape(t, g.b).want(t, samples{"all_groups_lag_records": 5})
	scrape(t, watcher).want(t, samples{"groups": 0})

	c.stop(leader)
	wantEqual(t, "with a leader down", sight(), `["a b\xff" {3 1}][1 -1 {0 1} 1 4 {3 0}]`)
	scrape(t, g.b).want(t, samples{"all_groups_lag_records": 3, "all_groups_unknown_lags": 1})

	c.stop(coordinator)
	wantEqual(t, "the list is complete", view[monitor.GroupList](t, watcher, "groups").Complete, false)
	wantStatus(t, watcher, http.StatusServiceUnavailable, "/api/"+path)
}

func TestLagOfAShareGroup(t *testing.T) {
	c := startCluster(t, 2, quickGroups(quickQueues(withHTTP, "offsets.topic.replication.factor=1", "share.coordinator.state.topic.replication.factor=1")...)...)
	coordinator := call[*kmsg.FindCoordinatorResponse](c.dial(1), &kmsg.FindCoordinatorRequest{}).NodeID
	b, other := c.running[coordinator], 3-coordinator
	w := newWorker(topic{c.dial(other), "jobs", c.createAssigned("jobs", [][]int32{{other}})})
	join, member := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: w.group, MemberID: w.member, SubscribedTopicNames: []string{w.name}}, dial(t, b)
	c.until("the worker joins", func() bool { return call[*kmsg.ShareGroupHeartbeatResponse](member, join).ErrorCode == 0 })
	w.fill(5)
	w.want("0-4#1")
	w.wantAck("OK", "0 accept", "2-3 accept")

	g := view[monitor.GroupDetail](t, c.running[other], "group?name="+w.group)
	wantEqual(t, "the group", fmt.Sprintln(g.Group.Type, g.Group.Members, g.Group.Lag, g.Rows[0].Offset, g.Rows[0].End), "share 1 {2 0} 1 5\n")
	scrape(t, b).want(t, samples{`group_lag_records{group="` + w.group + `"}`: 2, "all_groups_unknown_lags": 0})
	scrape(t, c.running[other]).want(t, samples{requestCount("ShareFetch"): 1, requestCount("ShareAcknowledge"): 1})
	c.stop(other)
	wantEqual(t, "with a broker down", view[monitor.GroupList](t, b, "groups").Rows[0].Lag, monitor.Lag{Unknown: 1})
}
