package group

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
)

// FuzzApply loads a real log and then any record. If that is taken, the state must still be whole
// enough to list, describe and weigh.
func FuzzApply(f *testing.F) {
	fx := start(f)
	fx.create("t", 2)
	joined := fx.join(Client{}, &kmsg.JoinGroupRequest{
		Group: "classic", SessionTimeoutMillis: 600000, ProtocolType: consumerProtocolType,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: (&kmsg.ConsumerMemberMetadata{Topics: []string{"t"}}).AppendTo(nil)}},
	})
	fx.sync(&kmsg.SyncGroupRequest{Group: "classic", MemberID: joined.MemberID, Generation: joined.Generation})
	fx.commit("classic", joined.MemberID, joined.Generation, "t", 5, -1)
	fx.heartbeat(Client{}, &kmsg.ConsumerGroupHeartbeatRequest{
		Group: "consumer", MemberID: "m", SubscribedTopicNames: []string{"t"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	})
	var log []machine.Record
	for _, batch := range fx.log.Batches() {
		for r, err := range batch.Records() {
			if err != nil {
				f.Fatal(err)
			}
			log = append(log, machine.Record{Key: r.Key, Value: r.Value})
			f.Add(r.Key, r.Value, false)
			f.Add(r.Key, []byte{}, true)
		}
	}
	f.Fuzz(func(t *testing.T, key, value []byte, tombstone bool) {
		sh, origin := newShard(fx.Coordinator), machine.Origin{ProducerID: -1}
		for _, r := range log {
			if err := sh.Apply(r, origin); err != nil {
				t.Fatal(err)
			}
		}
		if tombstone {
			value = nil
		}
		if sh.Apply(machine.Record{Key: key, Value: value}, origin) != nil {
			return
		}
		for _, listed := range sh.list(nil) {
			g := sh.groups[listed.Group]
			if len(g.classic.describe().Members) != len(g.classic.members) || g.weight() < groupBytes {
				t.Errorf("group %q does not add up", g.id)
			}
			if g.consumer != nil {
				g.consumer.describe()
			}
			offsetFetch{g, fx.catalog.Load(), true}.all()
			g.subscribesTo("t")
		}
	})
}
