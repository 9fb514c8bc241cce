package group

import (
	"context"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire/record"
)

// A Coordinator serves the groups whose partitions of __consumer_offsets this broker leads.
type Coordinator struct {
	broker   *config.Broker
	settings *config.GroupSettings
	log      *slog.Logger
	runtime  *machine.Runtime[*shard]
	catalog  atomic.Pointer[catalog]

	complaints rate.Sometimes
}

// A Client is the sender of a request, as the group's description shows it.
type Client struct {
	ID, Host  string
	Principal string // empty while ACLs are off
}

// A catalog is what the coordinator knows of the topics.
type catalog struct {
	*meta.Image
	authorizer *acl.Authorizer
	serial     int64 // rises with every catalog
	// shape rises when a topic is created, deleted or given more partitions, and when ACLs change.
	shape int64
	// maxBatchBytes is the max.message.bytes of __consumer_offsets.
	maxBatchBytes int
}

// New returns a coordinator that serves nothing until Follow.
func New(settings *config.Broker, log *slog.Logger) *Coordinator {
	c := &Coordinator{broker: settings, settings: &settings.Groups, log: log}
	c.complaints.Interval = time.Second
	c.catalog.Store(&catalog{Image: new(meta.Image), serial: 1, shape: 1})
	c.runtime = machine.New(func() *shard { return newShard(c) }, log.With("topic", controller.OffsetsTopic))
	return c
}

// Follow takes in an image, and this broker's replicas of __consumer_offsets once they have their
// roles from it. Calls must not overlap. It does not block.
func (c *Coordinator) Follow(im *meta.Image, authorizer *acl.Authorizer, replicas []*replication.Partition) {
	old := c.catalog.Load()
	next, deleted := &catalog{Image: im, authorizer: authorizer, serial: old.serial + 1, shape: old.shape}, false
	if authorizer != old.authorizer {
		next.shape++
	}
	for t := range old.Topics() {
		deleted = deleted || im.TopicByID(t.ID) == nil
	}
	for t := range im.Topics() {
		if was := old.TopicByID(t.ID); deleted || was == nil || len(was.Partitions) != len(t.Partitions) {
			next.shape++
			break
		}
	}
	if t := im.Topic(controller.OffsetsTopic); t != nil {
		next.maxBatchBytes = int(c.broker.Topic(im.BrokerSettings(c.broker.ID), t.Settings).MaxMessageBytes)
	}
	// A shard takes a topic that the catalog lacks for deleted, so the catalog comes first.
	c.catalog.Store(next)
	c.runtime.Follow(replicas)
	if deleted {
		c.runtime.Visit((*shard).dropOrphans)
	}
}

// Close lets every waiting request go, and waits for the shards to stop.
func (c *Coordinator) Close() { c.runtime.Close() }

// WriteMarker ends a producer's transaction in a partition of __consumer_offsets.
func (c *Coordinator) WriteMarker(ctx context.Context, partition int32, m record.Marker) error {
	return c.runtime.WriteMarker(ctx, partition, m)
}

// do runs a handler on a group's shard. The error is the runtime's, or else the handler's.
func (c *Coordinator) do(ctx context.Context, id string, handle func(*shard, *machine.Step) error) error {
	refused, err := machine.Do(ctx, c.runtime, id, handle)
	if err != nil {
		return err
	}
	return refused
}

// doEach answers for many groups, with one step on each shard. A group that is named twice is
// answered once, so that a small request cannot ask for a huge reply.
func doEach[Reply any](ctx context.Context, c *Coordinator, ids []string,
	handle func(sh *shard, s *machine.Step, id string) (Reply, error), refuse func(id string, err error) Reply,
) []Reply {
	var distinct []string
	seen, byPartition := map[string]bool{}, map[int32][]int{}
	for _, id := range ids {
		if !seen[id] {
			partition, err := c.runtime.Partition(id)
			if err != nil {
				partition = -1 // which no shard has
			}
			byPartition[partition] = append(byPartition[partition], len(distinct))
			seen[id], distinct = true, append(distinct, id)
		}
	}
	replies := make([]Reply, len(distinct))
	for partition, indexes := range byPartition {
		_, err := machine.DoOn(ctx, c.runtime, partition, func(sh *shard, s *machine.Step) (none struct{}) {
			for _, i := range indexes {
				var refused error
				if replies[i], refused = handle(sh, s, distinct[i]); refused != nil {
					replies[i] = refuse(distinct[i], refused)
				}
			}
			return none
		})
		if err != nil {
			for _, i := range indexes {
				replies[i] = refuse(distinct[i], err)
			}
		}
	}
	return replies
}

// maxNameBytes is the longest string that a record, or a reply of an old version, can hold.
const maxNameBytes = math.MaxInt16

func tooLong(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return len(name) > maxNameBytes })
}

func validID(id string) bool { return id != "" && !tooLong(id) }

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

// text returns a nullable string's value, which is empty for null.
func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// nullable is the inverse of text.
func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func sortedValues[V any](byID map[string]V) []V {
	values := make([]V, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		values = append(values, byID[id])
	}
	return values
}
