package group

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/wire/record"
)

const day = 24 * time.Hour

// wantAfter looks for expired offsets as it would be done later, and compares what is left.
func (f *fixture) wantAfter(later time.Duration, want string) {
	f.t.Helper()
	f.inspect(func(sh *shard, s *machine.Step) {
		s.Now = s.Now.Add(later)
		sh.expire(s)
	})
	f.wantStored(want)
}

func TestOffsetsExpireUnlessAMemberReadsTheirTopic(t *testing.T) {
	f := start(t)
	f.create("read", 1)
	f.create("unread", 1)
	member := f.joinAlone("classic", "read")
	epoch := f.heartbeat(Client{}, &kmsg.ConsumerGroupHeartbeatRequest{
		Group: "consumer", MemberID: "m", SubscribedTopicRegex: new("r.*"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}).MemberEpoch
	for _, topic := range []string{"read", "unread"} {
		f.commit("classic", member, 1, topic, 1, -1)
		f.commit("consumer", "m", epoch, topic, 1, -1)
	}
	f.commit("simple", "", -1, "read", 1, -1)
	f.wantAfter(6*day, "classic: read unread consumer: read unread simple: read")
	f.wantAfter(8*day, "classic: read consumer: read")

	// A classic group's time runs from when it became empty.
	f.inspect(func(sh *shard, s *machine.Step) {
		s.Now = s.Now.Add(8 * day)
		g := sh.groups["classic"].classic
		g.expel(s, g.members[member], "test")
		g.rebalance(s, "test")
	})
	f.heartbeat(Client{}, &kmsg.ConsumerGroupHeartbeatRequest{Group: "consumer", MemberID: "m", MemberEpoch: epochLeave})
	f.wantAfter(14*day, "classic: read")
	f.wantAfter(16*day, "")
}

func TestAClientsOwnRetentionOutlivesTheCoordinator(t *testing.T) {
	f := start(t)
	f.create("t", 1)
	f.commit("long", "", -1, "t", 1, (30 * day).Milliseconds())
	f.commit("short", "", -1, "t", 1, time.Hour.Milliseconds())
	f.reload()
	f.wantAfter(day, "long: t")
	f.wantAfter(29*day, "long: t")
	f.wantAfter(31*day, "")
}

func TestAnOpenTransactionHoldsExpiryBack(t *testing.T) {
	f := start(t)
	f.create("t", 1)
	f.commit("g", "", -1, "t", 1, -1)
	f.commitInTransaction("g", 7, "t", 2)
	f.wantAfter(8*day, "g: t")
	if err := f.WriteMarker(t.Context(), 0, record.Marker{ProducerID: 7}); err != nil {
		t.Fatal(err)
	}
	f.wantAfter(8*day, "")
}

func TestLoadingDropsTheOffsetsOfATopicThatWasMadeAgainMeanwhile(t *testing.T) {
	f := start(t)
	for _, topic := range []string{"kept", "replaced"} {
		f.create(topic, 1)
		f.commit("g", "", -1, topic, 1, -1)
	}
	f.lead(false)
	f.create("replaced", 1)
	f.lead(true)
	f.wantStored("g: kept")
}
