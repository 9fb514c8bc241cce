package group

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/group/assign"
	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/wire/record"
)

// A consumer is a client of the consumer protocol that keeps the rules, but slowly and over a
// network that loses replies.
type consumer struct {
	id       string
	instance *string
	epoch    int32
	topics   []string
	regex    string
	assignor *string
	told     []assign.Partition
	reading  []assign.Partition
}

type simulation struct {
	*fixture
	*rand.Rand
	consumers []*consumer
	classic   string // the id of the classic member, if there is one
}

var simulatedTopics = []string{"a", "b", "ab"}

// TestSimulation runs random traffic. No partition may be read twice at once, the log must load to
// the live state however far it has been compacted, and in the end the group must settle.
func TestSimulation(t *testing.T) {
	seeds := testsize.Pick(uint64(10), 500)
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			sim := &simulation{fixture: start(t), Rand: rand.New(rand.NewPCG(seed, 0))}
			for _, name := range simulatedTopics {
				sim.create(name, 1+sim.IntN(6))
			}
			for i := range 1 + seed%5 {
				sim.consumers = append(sim.consumers, &consumer{id: fmt.Sprint(i), topics: []string{"a"}})
				if i%2 == 1 {
					sim.consumers[i].instance = new(fmt.Sprint("static ", i))
				}
			}
			for step := range 400 {
				if sim.step(); step%20 == 19 {
					sim.wantLoadable()
				}
			}
			sim.wantSettling()
		})
	}
}

func (sim *simulation) step() {
	c, topic := sim.consumers[sim.IntN(len(sim.consumers))], simulatedTopics[sim.IntN(len(simulatedTopics))]
	group, producer := []string{"g", "other"}[sim.IntN(2)], sim.Int64N(2)
	switch sim.IntN(28) {
	case 0:
		c.topics, c.regex = simulatedTopics[:sim.IntN(4)], []string{"", "a.*", "b"}[sim.IntN(3)]
	case 1:
		c.assignor = new([]string{"uniform", "range"}[sim.IntN(2)])
	case 2, 3:
		sim.stop(c)
	case 4:
		sim.create(topic, 1+sim.IntN(6))
	case 5:
		sim.commit(group, c.id, max(c.epoch, 1), topic, sim.Int64(), -1)
		sim.commit(group, "", -1, topic, sim.Int64(), sim.Int64N(2)*1e9-1)
	case 6:
		if sim.DescribeShare(sim.t.Context(), []string{group})[0].ErrorCode != 0 { // a share group takes no offsets
			sim.commitInTransaction(group, producer, topic, sim.Int64())
		}
	case 7:
		if err := sim.WriteMarker(sim.t.Context(), 0, record.Marker{ProducerID: producer, Commit: sim.IntN(2) == 0}); err != nil {
			sim.t.Fatal(err)
		}
	case 8:
		sim.Delete(sim.t.Context(), []string{group}, nothingToForget)
	case 9:
		sim.DeleteOffsets(sim.t.Context(), &kmsg.OffsetDeleteRequest{
			Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}},
		})
	case 10:
		if sim.classic == "" {
			sim.classic = sim.joinAlone("g", topic)
		} else {
			sim.leave("g", sim.classic)
			sim.classic = ""
		}
	case 11:
		sim.reload()
	case 12, 13, 14, 15:
		sim.obey(c)
	case 16, 17:
		sim.shareBeat("other", fmt.Sprint(producer), epochJoin, topic)
	case 18:
		sim.shareBeat("other", "0", epochLeave)
		sim.shareBeat("other", "1", epochLeave)
	case 19: // as a consumer group
		for _, epoch := range []int32{epochJoin, epochLeave} {
			sim.heartbeat(Client{}, heartbeatOf("other", "0", epoch, topic))
		}
	default:
		sim.beat(c, sim.IntN(8) == 0)
	}
}

// stop ends a consumer, which starts again under another id. A static one may leave its place open.
func (sim *simulation) stop(c *consumer) {
	epoch := int32(epochLeave)
	if c.instance != nil && sim.IntN(2) == 0 {
		epoch = epochAway
	}
	sim.heartbeat(Client{}, &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "g", MemberID: c.id, InstanceID: c.instance, MemberEpoch: epoch})
	c.id, c.epoch, c.told, c.reading = c.id+[]string{"", "'"}[sim.IntN(2)], epochJoin, nil, nil
}

// beat sends a consumer's heartbeat, and notes what the reply tells it to read.
func (sim *simulation) beat(c *consumer, loseReply bool) {
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: c.id, InstanceID: c.instance, MemberEpoch: c.epoch, RebalanceTimeoutMillis: 600000, ServerAssignor: c.assignor,
		SubscribedTopicNames: slices.Clone(c.topics), SubscribedTopicRegex: &c.regex, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	for id, indexes := range byTopic(c.reading) {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: indexes})
	}
	resp := sim.heartbeat(Client{ID: c.id, Host: "/host"}, req)
	switch {
	case resp.ErrorCode == kerr.GroupIDNotFound.Code && sim.classic != "":
	case resp.ErrorCode == kerr.FencedMemberEpoch.Code: // it has lost several replies
		sim.stop(c)
	case resp.ErrorCode != 0:
		sim.t.Fatalf("consumer %s: %s", c.id, *resp.ErrorMessage)
	case loseReply && c.epoch != epochJoin:
		c.told = c.reading // it takes up nothing that it has not reported
	default:
		c.epoch, c.told = resp.MemberEpoch, nil
		for _, t := range resp.Assignment.Topics {
			for _, index := range t.Partitions {
				c.told = append(c.told, assign.Partition{Topic: t.TopicID, Index: index})
			}
		}
	}
}

// obey has a consumer read what it was told to, which no other may be reading.
func (sim *simulation) obey(c *consumer) {
	c.reading = c.told
	for _, other := range sim.consumers {
		if other != c && slices.ContainsFunc(c.reading, func(p assign.Partition) bool { return slices.Contains(other.reading, p) }) {
			sim.t.Fatalf("consumers %s and %s read the same partition: %v and %v", c.id, other.id, c.reading, other.reading)
		}
	}
}

func (sim *simulation) wantSettling() {
	sim.leave("g", sim.classic)
	for range 6 {
		for _, c := range sim.consumers {
			sim.beat(c, false)
			sim.obey(c)
		}
	}
	sim.inspect(func(sh *shard, _ *machine.Step) {
		g, unread := sh.groups["g"].consumer, 0
		for _, partitions := range g.resolve().topics {
			unread += int(partitions)
		}
		for _, c := range sim.consumers {
			unread -= len(c.reading)
		}
		if g.state() != stateStable || unread != 0 {
			sim.t.Errorf("the group is %s, and %d partitions are not read:\n%s", g.state(), unread, dump(sh))
		}
	})
}
