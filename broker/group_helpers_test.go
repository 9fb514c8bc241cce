package broker_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
)

// quickGroups keep all groups in one partition, and let tests choose short timeouts.
func quickGroups(settings ...string) []string {
	return append([]string{
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "group.initial.rebalance.delay.ms=0", "group.min.session.timeout.ms=1",
	}, settings...)
}

// startCoordinator runs a broker that is ready to coordinate groups.
func startCoordinator(t testing.TB, settings ...string) *broker.Broker {
	t.Helper()
	b := start(t, quickGroups(settings...)...)
	dial(t, b).awaitGroupCoordinator()
	return b
}

// awaitGroupCoordinator has a lone broker make the topic of offsets, and waits until it has loaded that.
func (c *client) awaitGroupCoordinator() {
	c.t.Helper()
	call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{})
	eventually(c.t, "the groups to load", c.groupsLoaded)
}

// awaitCoordinators does so for transactions too.
func (c *client) awaitCoordinators() {
	c.t.Helper()
	c.awaitGroupCoordinator()
	call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorType: 1})
	eventually(c.t, "the transactions to load", c.transactionsLoaded)
}

func (c *client) groupsLoaded() bool {
	return call[*kmsg.ListGroupsResponse](c, &kmsg.ListGroupsRequest{}).ErrorCode == 0
}

func (c *client) transactionsLoaded() bool {
	return call[*kmsg.ListTransactionsResponse](c, &kmsg.ListTransactionsRequest{}).ErrorCode == 0
}

// A testGroup makes requests about itself.
type testGroup struct {
	*client
	t  *testing.T
	b  *broker.Broker
	id string
}

func newGroup(t *testing.T, b *broker.Broker) testGroup {
	return testGroup{dial(t, b), t, b, "group-" + rand.Text()}
}

// on returns the group with a new connection to b.
func (g testGroup) on(b *broker.Broker) testGroup { return testGroup{dial(g.t, b), g.t, b, g.id} }

func (g testGroup) describe() kmsg.DescribeGroupsResponseGroup {
	return call[*kmsg.DescribeGroupsResponse](g.client, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{g.id}}).Groups[0]
}

func (g testGroup) await(state string, members int) {
	g.t.Helper()
	eventually(g.t, fmt.Sprintf("%s with %d members", state, members), func() bool {
		d := g.describe()
		return d.State == state && len(d.Members) == members
	})
}

// commitOf commits an offset for partition 0, from a client that is no member.
func (g testGroup) commitOf(tp topic, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: 9, Group: g.id, Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: tp.name, TopicID: tp.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Timestamp: -1, LeaderEpoch: -1}},
	}}}
}

func (g testGroup) wantCommit(req *kmsg.OffsetCommitRequest, want *kerr.Error) {
	g.t.Helper()
	wantAnswer(g.t, "commit", call[*kmsg.OffsetCommitResponse](g.client, req).Topics[0].Partitions[0].ErrorCode, want)
}

func (g testGroup) wantCommitAs(member string, generation int32, tp topic, want *kerr.Error) {
	g.t.Helper()
	req := g.commitOf(tp, 1)
	req.MemberID, req.Generation = member, generation
	g.wantCommit(req, want)
}

// offsets returns all the group's offsets, or their errors.
func (g testGroup) offsets(stable bool) string {
	resp := call[*kmsg.OffsetFetchResponse](g.client, &kmsg.OffsetFetchRequest{Version: 7, Group: g.id, RequireStable: stable})
	var found []string
	if resp.ErrorCode != 0 {
		return kerr.TypedErrorForCode(resp.ErrorCode).Message
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode != 0 {
				found = append(found, kerr.TypedErrorForCode(p.ErrorCode).Message)
			} else {
				found = append(found, fmt.Sprint(p.Offset))
			}
		}
	}
	return strings.Join(found, " ")
}

// A joiner is a member of a classic group, with a connection of its own.
type joiner struct {
	testGroup
	join       *kmsg.JoinGroupRequest
	generation int32
	protocol   *string
}

func (g testGroup) joiner(protocols ...string) *joiner {
	req := &kmsg.JoinGroupRequest{Version: 3, Group: g.id, SessionTimeoutMillis: longPoll, RebalanceTimeoutMillis: longPoll, ProtocolType: "connect"}
	for _, name := range append(protocols, "default") {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: []byte("about " + name)})
	}
	return &joiner{testGroup: g.on(g.b), join: req}
}

func (g testGroup) staticJoiner(instance string) *joiner {
	m := g.joiner()
	m.join.Version, m.join.InstanceID = 9, &instance
	return m
}

// joined reads the answer to a JoinGroup that has been sent.
func (m *joiner) joined(want *kerr.Error) *kmsg.JoinGroupResponse {
	m.t.Helper()
	resp := receive[*kmsg.JoinGroupResponse](m.client, m.join)
	wantAnswer(m.t, "join", resp.ErrorCode, want)
	m.join.MemberID, m.generation, m.protocol = resp.MemberID, resp.Generation, resp.Protocol
	return resp
}

func (m *joiner) wantJoin(want *kerr.Error) *kmsg.JoinGroupResponse {
	m.t.Helper()
	m.send(m.join)
	return m.joined(want)
}

// syncOf assigns each of the members its own id.
func (m *joiner) syncOf(members ...*joiner) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{Version: 5, Group: m.id, MemberID: m.join.MemberID, InstanceID: m.join.InstanceID, Generation: m.generation}
	req.ProtocolType, req.Protocol = &m.join.ProtocolType, m.protocol
	for _, to := range members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: to.join.MemberID, MemberAssignment: []byte(to.join.MemberID)})
	}
	return req
}

func (m *joiner) wantSync(req *kmsg.SyncGroupRequest, want *kerr.Error) string {
	m.t.Helper()
	resp := call[*kmsg.SyncGroupResponse](m.client, req)
	wantAnswer(m.t, "sync", resp.ErrorCode, want)
	return string(resp.MemberAssignment)
}

func (m *joiner) wantHeartbeat(want *kerr.Error) {
	m.t.Helper()
	req := &kmsg.HeartbeatRequest{Version: 4, Group: m.id, MemberID: m.join.MemberID, InstanceID: m.join.InstanceID, Generation: m.generation}
	wantAnswer(m.t, "heartbeat", call[*kmsg.HeartbeatResponse](m.client, req).ErrorCode, want)
}

// gather has the members join an empty group. The first leads, and none has synced.
func (g testGroup) gather(members ...*joiner) {
	g.t.Helper()
	if members[0].wantJoin(nil); len(members) == 1 {
		return
	}
	for _, m := range members[1:] {
		m.send(m.join)
	}
	g.await("PreparingRebalance", len(members))
	members[0].send(members[0].join)
	for _, m := range members {
		m.joined(nil)
	}
}

// form makes a stable group.
func (g testGroup) form(members ...*joiner) {
	g.t.Helper()
	g.gather(members...)
	for _, m := range members {
		wantEqual(g.t, "assignment", m.wantSync(m.syncOf(members...), nil), m.join.MemberID)
	}
}

func (g testGroup) wantDeletion(want *kerr.Error) {
	g.t.Helper()
	wantAnswer(g.t, "deletion", call[*kmsg.DeleteGroupsResponse](g.client, &kmsg.DeleteGroupsRequest{Groups: []string{g.id}}).Groups[0].ErrorCode, want)
}

func (g testGroup) wantOffsetDelete(tp topic, want *kerr.Error) {
	g.t.Helper()
	resp := call[*kmsg.OffsetDeleteResponse](g.client, &kmsg.OffsetDeleteRequest{
		Group: g.id, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: tp.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}},
	})
	if resp.ErrorCode == 0 {
		resp.ErrorCode = resp.Topics[0].Partitions[0].ErrorCode
	}
	wantAnswer(g.t, "deleting an offset", resp.ErrorCode, want)
}
