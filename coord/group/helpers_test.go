package group

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/machine/machinetest"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fixture is a coordinator with one shard, and the topics that it knows.
type fixture struct {
	*Coordinator
	t      testing.TB
	log    *machinetest.Topic
	image  *meta.Image
	topics byte
}

func start(t testing.TB) *fixture {
	settings, err := config.ParseBroker(config.Values{"group.initial.rebalance.delay.ms": "0"})
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t: t, log: machinetest.NewTopic(t), Coordinator: New(settings, slog.New(slog.DiscardHandler)), image: new(meta.Image)}
	t.Cleanup(f.Close)
	f.create(controller.OffsetsTopic, 1)
	f.inspect(func(*shard, *machine.Step) {})
	return f
}

// create makes a topic, in the place of any that has its name.
func (f *fixture) create(name string, partitions int) {
	d := f.image.Draft()
	if old := d.Topic(name); old != nil {
		d.DropTopic(old.ID)
	}
	f.topics++
	d.PutTopic(&meta.Topic{ID: meta.TopicID{f.topics}, Name: name, Partitions: make([]meta.Partition, partitions)})
	f.image = d.Finish()
	f.Follow(f.image, nil, f.log.Replicas())
}

func (f *fixture) lead(here bool) {
	f.log.Lead(here)
	f.Follow(f.image, nil, f.log.Replicas())
}

// inspect runs a step once the shard has loaded.
func (f *fixture) inspect(look func(*shard, *machine.Step)) {
	for {
		err := f.do(f.t.Context(), "", func(sh *shard, s *machine.Step) error {
			look(sh, s)
			return nil
		})
		if err == nil {
			return
		} else if !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			f.t.Fatal(err)
		}
	}
}

// ask serves a request as a session does: on the event loop if it can be, and else off it.
func ask[Resp kmsg.Response](f *fixture, start func(machine.Caller, func(kmsg.Response)) bool) Resp {
	answers := make(chan kmsg.Response, 1)
	answer := func(resp kmsg.Response) { answers <- resp }
	if !start(machine.Caller{Context: f.t.Context()}, answer) {
		start(machine.Caller{Context: f.t.Context(), MayBlock: true}, answer)
	}
	return (<-answers).(Resp)
}

func (f *fixture) join(client Client, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	return ask[*kmsg.JoinGroupResponse](f, func(c machine.Caller, answer func(kmsg.Response)) bool { return f.Join(c, client, req, answer) })
}

func (f *fixture) sync(req *kmsg.SyncGroupRequest) {
	ask[*kmsg.SyncGroupResponse](f, func(c machine.Caller, answer func(kmsg.Response)) bool { return f.Sync(c, req, answer) })
}

func (f *fixture) heartbeat(client Client, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	return ask[*kmsg.ConsumerGroupHeartbeatResponse](f, func(c machine.Caller, answer func(kmsg.Response)) bool {
		return f.ConsumerHeartbeat(c, client, req, answer)
	})
}

func (f *fixture) commitOffsets(req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	return ask[*kmsg.OffsetCommitResponse](f, func(c machine.Caller, answer func(kmsg.Response)) bool { return f.CommitOffsets(c, req, answer) })
}

// commit stores an offset for partition 0, and returns the error code.
func (f *fixture) commit(group, member string, generation int32, topic string, position, retentionMs int64) int16 {
	return f.commitOffsets(&kmsg.OffsetCommitRequest{
		Version: 9, Group: group, MemberID: member, Generation: generation, RetentionTimeMillis: retentionMs,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: position}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (f *fixture) commitInTransaction(group string, producer int64, topic string, position int64) {
	resp := f.CommitOffsetsInTransaction(f.t.Context(), &kmsg.TxnOffsetCommitRequest{
		Group: group, ProducerID: producer, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: position}}}},
	}, func(int32) (engine.Guard, error) {
		guard, _, err := f.log.Replicas()[0].Guard(producer, 0)
		return guard, err
	})
	if code := resp.Topics[0].Partitions[0].ErrorCode; code != 0 {
		f.t.Fatal(kerr.ErrorForCode(code))
	}
}

// joinAlone makes a stable classic group of one, and returns the member's id if the group let it in.
func (f *fixture) joinAlone(group, topic string) string {
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{topic}}).AppendTo(nil)
	joined := f.join(Client{ID: "client", Host: "/host"}, &kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: 600000, RebalanceTimeoutMillis: 600000,
		ProtocolType: consumerProtocolType, Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}},
	})
	f.sync(&kmsg.SyncGroupRequest{
		Group: group, MemberID: joined.MemberID, Generation: joined.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte(topic)}},
	})
	return joined.MemberID
}

func (f *fixture) leave(group, member string) {
	if _, err := f.Leave(f.t.Context(), group, []kmsg.LeaveGroupRequestMember{{MemberID: member}}); err != nil {
		f.t.Fatal(err)
	}
}

// dump writes out all of a shard that must outlive its coordinator.
func dump(sh *shard) string {
	var b strings.Builder
	for _, g := range sortedValues(sh.groups) {
		c := g.classic
		if g.consumer == nil && c.generation == 0 && len(g.offsets)+len(g.pending) == 0 {
			continue // it has nothing to remember
		}
		fmt.Fprintln(&b, g.id, g.offsets, g.pending, c.generation, c.leader, c.changedMs, c.topics, c.describe())
		if c := g.consumer; c != nil {
			fmt.Fprintln(&b, " ", c.protocol, c.epoch, c.topicsHash, c.targetEpoch, c.targets, c.holders, len(c.static))
			for _, m := range sortedValues(c.members) {
				fmt.Fprintln(&b, " ", m.id, m.profile, m.holding, c.static[m.instance] == m)
			}
		}
	}
	return b.String()
}
