package meta

import (
	"encoding/base64"
	"iter"
	"maps"
	"strings"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication/rules"
)

// AllBrokers stands for a broker id in the settings that apply to the whole cluster.
const AllBrokers int32 = -1

// NoLeader is the Leader of a partition that has none.
const NoLeader = rules.NoLeader

// Image is the cluster's metadata at one revision. It is immutable; the zero value is empty.
type Image struct {
	Revision        int64
	ClusterID       string
	ControllerID    int32
	ControllerEpoch int64
	NextProducerID  int64 // no id from here on has been given out
	Brokers         map[int32]*Broker
	Removals        map[TopicID]*Removal
	Settings        map[int32]config.Values // dynamic broker settings, by broker id or AllBrokers
	Restore         Restore                 // the last one, if any

	security *Security // nil until it is first needed
	groups   *Groups   // likewise; it keeps its pointer until it changes

	byName             topicIndex[string]
	byID               topicIndex[TopicID]
	byFolded           topicIndex[string] // the topics with '.' or '_' in their name, by foldName
	topics, partitions int
}

// TopicID tells a topic from an earlier one of the same name.
type TopicID = [16]byte

// FormatID writes an id as Kafka's tools print it.
func FormatID(id TopicID) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// Topic is a topic and its partitions, of which it has at least one. A topic that did not change
// keeps its pointer from image to image.
type Topic struct {
	ID         TopicID
	Name       string
	Settings   config.Values // its own only
	Partitions []Partition
	// AutoReplicas says that nobody chose the replication factor, so it rises as brokers join.
	AutoReplicas bool
}

// Partition says where a partition's replicas are, and which one leads.
type Partition = rules.State

// Broker is the controller's record of a broker.
type Broker struct {
	ID    int32 `json:"-"`
	Epoch int64 `json:"epoch"` // rises with every registration
	Presence
	Rack string `json:"rack,omitempty"`
	// Fenced says that it counts as dead: it has no role, and clients are not sent to it.
	Fenced     bool  `json:"fenced"`
	FencedAtMs int64 `json:"fenced_at_ms,omitempty"`
	// Stopping says that it is handing its partitions over.
	Stopping bool `json:"stopping,omitempty"`
	// Decommissioned says that it is to hold no replicas.
	Decommissioned bool `json:"decommissioned,omitempty"`
}

// Peer returns the broker's current registration.
func (b *Broker) Peer() rules.Peer { return rules.Peer{ID: b.ID, Epoch: b.Epoch} }

// Removal is the order to delete the data of a deleted topic.
type Removal struct {
	ID      TopicID `json:"-"`
	Name    string  `json:"name"`
	Brokers []int32 `json:"brokers"` // those that have yet to confirm
}

// Topic returns the topic of that name, or nil.
func (im *Image) Topic(name string) *Topic { return im.byName.get(name) }

// TopicByID returns the topic with that id, or nil.
func (im *Image) TopicByID(id TopicID) *Topic { return im.byID.get(id) }

// Topics yields every topic, in no particular order.
func (im *Image) Topics() iter.Seq[*Topic] { return im.byID.all() }

// ChangesSince yields each topic that differs between an older image and this one, as it was and
// as it is. Either may be nil. It takes time by what has changed, as long as the images share a past.
func (im *Image) ChangesSince(old *Image) iter.Seq2[*Topic, *Topic] {
	return im.byID.changesSince(old.byID)
}

// TopicCount returns the number of topics.
func (im *Image) TopicCount() int { return im.topics }

// PartitionCount returns the number of partitions of all topics together.
func (im *Image) PartitionCount() int { return im.partitions }

// Lookalike returns the topic whose name equals name once '.' and '_' count as the same, or nil.
// Metric names cannot tell such topics apart.
func (im *Image) Lookalike(name string) *Topic {
	if t := im.byFolded.get(foldName(name)); t != nil {
		return t
	}
	return im.Topic(name)
}

func foldName(name string) string { return strings.ReplaceAll(name, ".", "_") }

// Live reports whether the broker is registered and not fenced.
func (im *Image) Live(id int32) bool {
	b := im.Brokers[id]
	return b != nil && !b.Fenced
}

// Available reports whether the broker is live and means to stay.
func (im *Image) Available(id int32) bool { return im.Live(id) && !im.Brokers[id].Stopping }

// Current reports whether the registration is that of a live broker.
func (im *Image) Current(p rules.Peer) bool {
	return im.Live(p.ID) && im.Brokers[p.ID].Epoch == p.Epoch
}

// BrokerCount returns how many brokers have registered and not been decommissioned.
func (im *Image) BrokerCount() (count int) {
	for _, b := range im.Brokers {
		if !b.Decommissioned {
			count++
		}
	}
	return count
}

// Partition returns a copy of a partition's state, and false if there is no such partition.
func (im *Image) Partition(id rules.ID) (Partition, bool) {
	if partitions := partitionsOf(im.TopicByID(id.Topic)); id.Partition >= 0 && int(id.Partition) < len(partitions) {
		return partitions[id.Partition], true
	}
	return Partition{}, false
}

// BrokerSettings returns the dynamic settings in force on a broker: its own over the cluster's.
func (im *Image) BrokerSettings(id int32) config.Values {
	return overlay(im.Settings[AllBrokers], im.Settings[id])
}

// overlay returns a new map, never nil, with the entries of over in place of those of base.
func overlay[M ~map[K]V, K comparable, V any](base, over M) M {
	m := maps.Clone(base)
	if m == nil {
		m = M{}
	}
	maps.Copy(m, over)
	return m
}
