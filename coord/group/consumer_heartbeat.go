package group

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/refusal"
)

// eagerInterval is the heartbeat interval of a member that waits for others to release its
// partitions, which nobody reads meanwhile.
const eagerInterval = 250 * time.Millisecond

// A heartbeat is a ConsumerGroupHeartbeat, or stands for a ShareGroupHeartbeat. A field that is null,
// or -1, has not changed.
type heartbeat struct {
	*kmsg.ConsumerGroupHeartbeatRequest
	protocol groupType
	client   Client
	reply    kmsg.ConsumerGroupHeartbeatResponse
}

// ConsumerHeartbeat answers ConsumerGroupHeartbeat.
func (c *Coordinator) ConsumerHeartbeat(caller machine.Caller, client Client, req *kmsg.ConsumerGroupHeartbeatRequest, answer func(kmsg.Response)) bool {
	hb := &heartbeat{ConsumerGroupHeartbeatRequest: req, protocol: consumerProtocol, client: client}
	return c.heartbeat(caller, hb, answer)
}

// heartbeat calls answer with the heartbeat's reply, unless it needs a caller that may block.
func (c *Coordinator) heartbeat(caller machine.Caller, hb *heartbeat, answer func(kmsg.Response)) bool {
	if !caller.MayBlock && hb.bringsNews() {
		return false
	}
	done := func(err error) {
		if err != nil {
			hb.reply = kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: refusal.Code(err), ErrorMessage: new(err.Error())}
		}
		hb.reply.Version = hb.Version
		answer(&hb.reply)
	}
	if err := c.check(hb); err != nil {
		done(err)
		return true
	}
	if hb.MemberID == "" { // version 0 leaves the choice to the coordinator
		hb.MemberID = rand.Text()
	}
	slices.Sort(hb.SubscribedTopicNames)
	hb.SubscribedTopicNames = slices.Compact(hb.SubscribedTopicNames)
	return machine.Start(caller, c.runtime, hb.Group, hb.run, done)
}

// bringsNews says that the heartbeat may call for a new assignment, which is no work for an event loop.
func (hb *heartbeat) bringsNews() bool {
	return hb.MemberEpoch <= epochJoin || hb.SubscribedTopicNames != nil || hb.SubscribedTopicRegex != nil || hb.ServerAssignor != nil
}

// settled says that the group has the target assignment for the topics as they are.
func (g *consumerGroup) settled() bool {
	return g.epoch == g.targetEpoch && g.hashedAt == g.catalog.Load().shape
}

// check refuses a heartbeat that is wrong whatever the group's state.
func (c *Coordinator) check(hb *heartbeat) error {
	blank := func(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }
	var fault string
	switch joining := hb.MemberEpoch == epochJoin; {
	case blank(&hb.MemberID) && (hb.Version >= 1 || !joining):
		fault = "the member id is empty"
	case blank(&hb.Group), blank(hb.InstanceID), blank(hb.RackID):
		fault = "the group id, instance id or rack is empty"
	case tooLong(hb.Group, hb.MemberID, text(hb.InstanceID), text(hb.RackID), text(hb.SubscribedTopicRegex)), tooLong(hb.SubscribedTopicNames...):
		fault = "a name is too long"
	case hb.MemberEpoch < epochAway, hb.MemberEpoch == epochAway && hb.protocol == shareProtocol:
		fault = "the member epoch is invalid"
	case hb.MemberEpoch == epochAway && hb.InstanceID == nil:
		fault = "only a static member can leave for a while"
	case joining && hb.RebalanceTimeoutMillis == -1:
		fault = "a member that joins must give its rebalance timeout"
	case joining && (hb.Topics == nil || len(hb.Topics) > 0):
		fault = "a member that joins must own an empty list of partitions"
	case joining && hb.protocol == shareProtocol && len(hb.SubscribedTopicNames) == 0:
		fault = "a member that joins must subscribe to a topic"
	case joining && hb.SubscribedTopicNames == nil && hb.SubscribedTopicRegex == nil:
		fault = "a member that joins must subscribe to names or to an expression"
	case hb.ServerAssignor != nil && !slices.Contains(c.settings.Assignors, *hb.ServerAssignor):
		return refusal.New(kerr.UnsupportedAssignor, "there is no assignor %.100q: choose from %s", *hb.ServerAssignor, strings.Join(c.settings.Assignors, ", "))
	case hb.SubscribedTopicRegex != nil:
		return checkRegex(*hb.SubscribedTopicRegex)
	default:
		return nil
	}
	return refusal.New(kerr.InvalidRequest, "%s", fault)
}

func (hb *heartbeat) run(sh *shard, s *machine.Step) error {
	if g := sh.groups[hb.Group]; !s.MayBlock && g != nil && g.consumer != nil && !g.consumer.settled() {
		return machine.ErrWouldBlock
	}
	if len(hb.SubscribedTopicNames) > 0 && len(hb.update(profile{}).encode(hb.protocol)) > sh.catalog.Load().maxBatchBytes {
		return refusal.New(kerr.InvalidRequest, "the subscription is larger than the max.message.bytes of __consumer_offsets")
	}
	if g := sh.groups[hb.Group]; hb.grows(g) {
		if err := sh.allowGrowth(s, g); err != nil {
			return err
		}
	}
	if g := sh.groups[hb.Group]; hb.MemberEpoch == epochJoin && (g == nil || g.consumer == nil && hb.protocol == consumerProtocol) {
		if g != nil && !g.empty() {
			return refusal.New(kerr.GroupIDNotFound, "group %.255s has members of the classic protocol, and can change protocol only while it is empty", g.id)
		}
		if g != nil {
			g.dissolve(s)
		}
		hb.protocol.found(s, hb.Group)
	}
	owner, err := sh.findAs(hb.Group, hb.protocol)
	if err != nil {
		return err
	}
	g := owner.consumer
	m, err := g.sender(s, hb)
	switch {
	case err != nil:
		return err
	case hb.MemberEpoch == epochLeave:
		g.remove(s, m)
	case hb.MemberEpoch == epochAway:
		g.suspend(s, m)
	default:
		g.beat(s, m, hb)
		return nil
	}
	hb.reply = kmsg.ConsumerGroupHeartbeatResponse{MemberID: &hb.MemberID, MemberEpoch: hb.MemberEpoch}
	return nil
}

// grows says whether the heartbeat may add a member to the group, or change what one says of itself.
func (hb *heartbeat) grows(g *group) bool {
	if hb.MemberEpoch <= epochJoin || g == nil || g.consumer == nil {
		return hb.MemberEpoch == epochJoin
	}
	m := g.consumer.members[hb.MemberID]
	return m != nil && !bytes.Equal(hb.update(m.profile).encode(hb.protocol), m.profile.encode(hb.protocol))
}

// sender returns the member that has sent a heartbeat, which it adds if that is joining.
func (g *consumerGroup) sender(s *machine.Step, hb *heartbeat) (*consumerMember, error) {
	m := g.members[hb.MemberID]
	if hb.InstanceID != nil {
		switch static := g.static[*hb.InstanceID]; {
		case static == nil && hb.MemberEpoch != epochJoin:
			return nil, refusal.New(kerr.UnknownMemberID, "the group has no member with this instance id")
		case static == nil:
		case hb.MemberEpoch == epochJoin && static.epoch != epochAway:
			return nil, refusal.New(kerr.UnreleasedInstanceID, "member %.255s still has this instance id", static.id)
		case hb.MemberEpoch == epochJoin:
			return g.succeed(s, static, hb.MemberID), nil
		case static != m:
			return nil, refusal.New(kerr.FencedInstanceID, "member %.255s has taken this instance id over", static.id)
		}
	}
	switch {
	case m == nil && hb.MemberEpoch != epochJoin:
		return nil, refusal.New(kerr.UnknownMemberID, "the group has no member with this id")
	case m == nil && g.underUpkeep.Load():
		return nil, errUnderUpkeep
	case m == nil && len(g.members) >= g.maxMembers():
		return nil, refusal.New(kerr.GroupMaxSizeReached, "the group has the %d members that group.%s.max.size allows", len(g.members), g.protocol)
	case m == nil:
		s.Write(g.key(kindMember, hb.MemberID).with(profile{}.encode(g.protocol)))
		return g.members[hb.MemberID], nil
	case hb.MemberEpoch <= epochJoin, hb.MemberEpoch == m.epoch:
		return m, nil
	case hb.MemberEpoch == m.previousEpoch && hb.MemberEpoch < m.epoch && hb.ownsOnly(m.assigned): // it has lost a reply
		return m, nil
	}
	return nil, refusal.New(kerr.FencedMemberEpoch, "the member's epoch is %d, not %d: it must give up its partitions and join again", m.epoch, hb.MemberEpoch)
}

// update returns a profile with the heartbeat's changes.
func (hb *heartbeat) update(p profile) profile {
	p.client = hb.client
	p.instance, p.rack, p.assignor = cmp.Or(text(hb.InstanceID), p.instance), cmp.Or(text(hb.RackID), p.rack), cmp.Or(text(hb.ServerAssignor), p.assignor)
	if hb.RebalanceTimeoutMillis != -1 {
		p.rebalanceTimeoutMs = hb.RebalanceTimeoutMillis
	}
	if hb.SubscribedTopicNames != nil {
		p.topics = hb.SubscribedTopicNames
	}
	if hb.SubscribedTopicRegex != nil {
		p.regex = *hb.SubscribedTopicRegex
	}
	return p
}

// beat serves a member that stays.
func (g *consumerGroup) beat(s *machine.Step, m *consumerMember, hb *heartbeat) {
	changed, timing := false, g.timing()
	if value := hb.update(m.profile).encode(g.protocol); !bytes.Equal(value, m.profile.encode(g.protocol)) {
		subscription, assignor := m.subscription, g.assignor()
		s.Write(g.key(kindMember, m.id).with(value))
		changed = m.subscription != subscription || g.assignor() != assignor
	}
	if changed || g.topicsChanged() {
		g.raiseEpoch(s)
	}
	if g.epoch > g.targetEpoch && s.Now.Sub(g.assignedAt) >= timing.AssignmentInterval {
		g.retarget(s)
	}
	moved := (changed || !g.reconciled(m)) && g.reconcile(s, m, hb)
	g.keepAlive(s, m)

	interval := min(timing.HeartbeatInterval, timing.SessionTimeout/2)
	if m.progress == unreleased {
		interval = min(interval, eagerInterval)
	}
	hb.reply = kmsg.ConsumerGroupHeartbeatResponse{MemberID: &hb.MemberID, MemberEpoch: m.epoch, HeartbeatIntervalMillis: int32(interval.Milliseconds())}
	// A member sends every field when it is unsure of its state, as after a lost reply.
	full := hb.RebalanceTimeoutMillis != -1 && hb.Topics != nil && (hb.SubscribedTopicNames != nil || hb.SubscribedTopicRegex != nil)
	if moved || full {
		hb.reply.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for id, indexes := range byTopic(m.assigned.sorted()) {
			hb.reply.Assignment.Topics = append(hb.reply.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: id, Partitions: indexes})
		}
	}
}
