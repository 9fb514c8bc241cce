package broker

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/replication"
)

// applyRetryDelay follows a failure to carry out all that an image asks for.
const applyRetryDelay = 5 * time.Second

// A servedImage is an image that requests may see.
type servedImage struct {
	*meta.Image
	policy *policy
	// allTopics is what Metadata says of them. Every answer shares it, so none may change it.
	allTopics func() []kmsg.MetadataResponseTopic
}

func (b *Broker) serveImage(im *meta.Image, p *policy) {
	b.served.Store(&servedImage{im, p, sync.OnceValue(func() []kmsg.MetadataResponseTopic { return describeAll(im) })})
}

// image returns the newest metadata whose partitions are being served here.
func (b *Broker) image() *meta.Image { return b.served.Load().Image }

// apply brings the replicas in line with a new image, and then lets requests see it.
func (b *Broker) apply(im *meta.Image) {
	b.applyMu.Lock()
	defer b.applyMu.Unlock()
	b.applyLocked(im)
	if b.applyFailed || len(b.dueRemovals(im)) > 0 {
		select {
		case b.unfinished <- struct{}{}:
		default:
		}
	}
}

func (b *Broker) applyLocked(im *meta.Image) {
	old := b.image()
	u := replication.Update{Cluster: b.clusterOf(im)}
	dynamic := im.BrokerSettings(b.settings.ID)
	var changed []*meta.Topic
	for was, is := range im.ChangesSince(old) {
		if is == nil {
			u.Dropped = append(u.Dropped, was.ID)
		} else {
			changed = append(changed, is)
		}
	}
	if b.applyFailed || !maps.Equal(dynamic, old.BrokerSettings(b.settings.ID)) {
		changed = slices.Collect(im.Topics())
	}
	for _, id := range b.dueRemovals(im) {
		u.Removed = append(u.Removed, id)
	}
	defaults := b.settings.Topic(dynamic, nil)
	for _, t := range changed {
		settings := defaults
		if len(t.Settings) > 0 {
			settings = b.settings.Topic(dynamic, t.Settings)
		}
		u.Topics = append(u.Topics, replication.Topic{ID: t.ID, Name: t.Name, Settings: settings, Partitions: t.Partitions})
	}
	err := b.replicas.Apply(u)
	if b.applyFailed = err != nil; b.applyFailed && !errors.Is(err, engine.ErrClosed) {
		b.log.Error("cannot carry out all that the metadata asks for; will try again", "error", err)
	}
	policy := b.policyOf(im)
	b.followGroups(im, policy)
	b.followTransactions(im)
	b.shares.Follow(im, b.internalReplicas(im, controller.ShareStateTopic))
	b.serveImage(im, policy)
}

func (b *Broker) clusterOf(im *meta.Image) replication.Cluster {
	c := replication.Cluster{Brokers: map[int32]replication.Broker{}, Throttles: map[int32]int64{}, ControllerEpoch: im.ControllerEpoch}
	for id, record := range im.Brokers {
		if id == b.settings.ID {
			c.Self = record.Peer()
		}
		c.Throttles[id] = b.settings.Topic(im.BrokerSettings(id), nil).LeaderThrottle
		if !record.Fenced {
			c.Brokers[id] = replication.Broker{Epoch: record.Epoch, Endpoint: record.Endpoint(&b.keys), Stopping: record.Stopping}
		}
	}
	return c
}

// dueRemovals returns the deleted topics whose removal this broker has yet to confirm.
func (b *Broker) dueRemovals(im *meta.Image) (ids []meta.TopicID) {
	for id, removal := range im.Removals {
		if slices.Contains(removal.Brokers, b.settings.ID) {
			ids = append(ids, id)
		}
	}
	return ids
}

// finishImages applies an image again after a failure, and tells the controller which deleted
// topics are gone from this broker.
func (b *Broker) finishImages() {
	var retry <-chan time.Time
	for {
		select {
		case <-b.ctx.Done():
			return
		case <-b.unfinished:
		case <-retry:
		}
		b.applyMu.Lock()
		if b.applyFailed {
			b.applyLocked(b.image())
		}
		failed, due := b.applyFailed, b.dueRemovals(b.image())
		b.applyMu.Unlock()
		if failed || len(due) > 0 && b.member.ConfirmRemovals(b.ctx, due) != nil {
			retry = time.After(applyRetryDelay)
		}
	}
}
