package group

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/group/assign"
	"github.com/weir-mq/weir/coord/machine"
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
	seeds := uint64(10)
	if os.Getenv("WEIR_TEST_FULL") != "" {
		seeds = 500
	}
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
		sim.lead(false)
		sim.lead(true)
		sim.inspect(func(*shard, *machine.Step) {})
	case 16, 17:
		sim.shareBeat("other", fmt.Sprint(producer), epochJoin, topic)
	case 18:
		sim.shareBeat("other", "0", epochLeave)
		sim.shareBeat("other", "1", epochLeave)
	case 19: // as a consumer group
		for _, epoch := range []int32{epochJoin, epochLeave} {
			sim.fixture.heartbeat(Client{}, &kmsg.ConsumerGroupHeartbeatRequest{
				Version: 1, Group: "other", MemberID: "0", MemberEpoch: epoch, SubscribedTopicNames: []string{topic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
			})
		}
	case 12, 13, 14, 15:
		sim.obey(c)
	default:
		sim.heartbeat(c, sim.IntN(8) == 0)
	}
}

// stop ends a consumer, which starts again under another id. A static one may leave its place open.
func (sim *simulation) stop(c *consumer) {
	epoch := int32(epochLeave)
	if c.instance != nil && sim.IntN(2) == 0 {
		epoch = epochAway
	}
	sim.fixture.heartbeat(Client{}, &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "g", MemberID: c.id, InstanceID: c.instance, MemberEpoch: epoch})
	c.id, c.epoch, c.told, c.reading = c.id+[]string{"", "'"}[sim.IntN(2)], epochJoin, nil, nil
}

func (sim *simulation) heartbeat(c *consumer, loseReply bool) {
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: c.id, InstanceID: c.instance, MemberEpoch: c.epoch, RebalanceTimeoutMillis: 600000, ServerAssignor: c.assignor,
		SubscribedTopicNames: slices.Clone(c.topics), SubscribedTopicRegex: &c.regex, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	for id, indexes := range byTopic(c.reading) {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: indexes})
	}
	resp := sim.fixture.heartbeat(Client{ID: c.id, Host: "/host"}, req)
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
			sim.heartbeat(c, false)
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

// An entry is a record or a marker of the log.
type entry struct {
	machine.Record
	machine.Origin
	marker *record.Marker
}

func (sim *simulation) entries() (log []entry) {
	for _, batch := range sim.log.Batches() {
		if marker, err := batch.Marker(); batch.IsControl() && err == nil {
			log = append(log, entry{Origin: machine.Origin{Offset: batch.BaseOffset(), ProducerID: marker.ProducerID}, marker: &marker})
			continue
		}
		for r, err := range batch.Records() {
			if err != nil {
				sim.t.Fatal(err)
			}
			log = append(log, entry{
				Record: machine.Record{Key: slices.Clone(r.Key), Value: slices.Clone(r.Value)},
				Origin: machine.Origin{Offset: r.Offset, ProducerID: batch.ProducerID()},
			})
		}
	}
	return log
}

// compact cleans the log below end, or below the first open transaction.
func compact(log []entry, end int, dropTombstones bool) (kept []entry) {
	committed, outcome := make([]bool, len(log)), map[int64]bool{-1: true}
	for i, e := range slices.Backward(log) {
		if e.marker != nil {
			outcome[e.ProducerID] = e.marker.Commit
		} else if _, ended := outcome[e.ProducerID]; !ended {
			end = min(end, i)
		}
		committed[i] = outcome[e.ProducerID]
	}
	seen := map[string]bool{}
	for i, e := range slices.Backward(log) {
		if i >= end || e.marker != nil {
			kept = append(kept, e)
		} else if committed[i] && !seen[string(e.Key)] {
			if seen[string(e.Key)] = true; e.Value != nil || !dropTombstones {
				kept = append(kept, e)
			}
		}
	}
	slices.Reverse(kept)
	return kept
}

func (sim *simulation) wantLoadable() {
	var live string
	sim.inspect((*shard).dropOrphans) // so that the visit which a deleted topic causes writes nothing later
	sim.inspect(func(sh *shard, _ *machine.Step) { live = dump(sh) })
	log := sim.entries()
	for _, end := range []int{0, sim.IntN(len(log) + 1), len(log)} {
		sh := newShard(sim.Coordinator)
		for _, e := range compact(log, end, sim.IntN(2) == 0) {
			if e.marker != nil {
				sh.ApplyMarker(*e.marker, e.Origin)
			} else if err := sh.Apply(e.Record, e.Origin); err != nil {
				sim.t.Fatal(err)
			}
		}
		if loaded := dump(sh); loaded != live {
			sim.t.Fatalf("compacted below %d of %d, the log loads to\n%s\nbut the live state is\n%s", end, len(log), loaded, live)
		}
	}
}
