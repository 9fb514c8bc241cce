package share

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine/machinetest"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

var orders = Partition{Topic: meta.TopicID{7}}

const groupID = "not \xff text"

// A rig is a store on a real partition, which it reaches as another broker would.
type rig struct {
	*testing.T
	Cluster
	*Service
	topic *machinetest.Topic
	im    *meta.Image
}

func newRig(t *testing.T, settings config.Values) *rig {
	parsed, err := config.ParseBroker(settings)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{T: t, topic: machinetest.NewTopic(t)}
	r.Service = New(parsed, r, slog.New(slog.NewTextHandler(t.Output(), nil)))
	t.Cleanup(r.Close)
	r.topic.CompactEagerly()
	r.follow(&meta.Topic{ID: orders.Topic, Name: "orders", Partitions: make([]meta.Partition, 2)})
	return r
}

// follow has the service see an image with nothing but one topic.
func (r *rig) follow(t *meta.Topic) {
	r.im = new(meta.Image)
	r.publish(func(d *meta.Draft) { d.PutTopic(t) })
}

// publish has the service see a change to its image.
func (r *rig) publish(change func(*meta.Draft)) {
	d := r.im.Draft()
	change(d)
	r.im = d.Finish()
	r.Follow(r.im, r.topic.Replicas())
}

func (r *rig) reload() {
	if err := r.topic.Compact(); err != nil {
		r.Fatal(err)
	}
	r.topic.Lead(false)
	r.topic.Lead(true)
	r.Follow(r.im, r.topic.Replicas())
}

func (*rig) Coordinator(context.Context, string, string) (int32, error) { return 99, nil }

func (*rig) CreateGroup(context.Context, string) error { return nil }

func (r *rig) Ask(ctx context.Context, _ int32, message []byte) ([]byte, error) {
	return r.Serve(ctx, message)
}

func (r *rig) send(m *message) (answer, error) {
	for m.Group = []byte(groupID); ; {
		if a, err := r.askStore(r.Context(), m); !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			return a, err
		}
	}
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for poll, giveUp := time.Tick(time.Millisecond), time.After(time.Minute); !done(); {
		select {
		case <-poll:
		case <-giveUp:
			r.Fatal("gave up waiting for", what)
		}
	}
}
