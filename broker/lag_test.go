package broker_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker/monitor"
)

func column[Row any](rows []Row, cell func(Row) any) string {
	var cells []any
	for _, row := range rows {
		cells = append(cells, cell(row))
	}
	return fmt.Sprint(cells)
}

// The group's id is not UTF-8, and its coordinator, its partitions' leaders and the console are on different brokers.
func TestLagAcrossBrokers(t *testing.T) {
	c := startCluster(t, 3, quickGroups(withHTTP, "offsets.topic.replication.factor=1")...)
	coordinator := call[*kmsg.FindCoordinatorResponse](c.dial(1), &kmsg.FindCoordinatorRequest{}).NodeID
	leader, watcher := coordinator%3+1, c.running[(coordinator+1)%3+1]
	g := newGroup(t, c.running[coordinator])
	g.id = "a b\xff"
	eventually(t, "the shard to load", func() bool { return g.describe().ErrorCode == 0 })
	for name, id := range map[string]int32{"far": leader, "near": coordinator} {
		tp := c.assignedTopic(name, [][]int32{{id}})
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
	w := newWorker(c.assignedTopic("jobs", [][]int32{{other}}))
	join, member := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: w.group, MemberID: w.member, SubscribedTopicNames: []string{w.name}}, dial(t, b)
	eventually(t, "the worker to join", func() bool { return call[*kmsg.ShareGroupHeartbeatResponse](member, join).ErrorCode == 0 })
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
