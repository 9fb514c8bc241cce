package broker_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker/monitor"
)

func TestConsoleShowsWhatAUserMayDescribe(t *testing.T) {
	b := startSecured(t, withHTTP)
	b.admin.awaitGroupCoordinator()
	g := newGroup(t, b.Broker)
	for _, name := range []string{"open", "hidden"} {
		tp := namedTopic(b.admin, name, 1, "retention.ms=-1")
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
		wantEqual(t, path+" names what is hidden", strings.HasPrefix(path, "/api") && containsAny(body, "hidden", "__consumer_offsets"), false)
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
	namedTopic(c, "wide", 60).store(batchOf("a", "b"))
	namedTopic(c, "large", 1).store(batchOf(strings.Repeat("x", 1000)))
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
