package meta_test

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func newEmbedded(t *testing.T) func() meta.Store {
	e, err := meta.OpenEmbedded(filepath.Join(t.TempDir(), "meta.db"))
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e.Connect
}

// A tappedStore lets a test see, or stand in for, reads and commits.
type tappedStore struct {
	meta.Store
	onRead   func(paths []string)
	onCommit func(ops []meta.Op, commit func() error) error
}

func (s *tappedStore) Read(ctx context.Context, paths ...string) ([]meta.Node, error) {
	if s.onRead != nil {
		s.onRead(paths)
	}
	return s.Store.Read(ctx, paths...)
}

func (s *tappedStore) Commit(ctx context.Context, ops ...meta.Op) error {
	commit := func() error { return s.Store.Commit(ctx, ops...) }
	if s.onCommit != nil {
		return s.onCommit(ops, commit)
	}
	return commit()
}

func claim(t *testing.T, s meta.Store, controllerID int32) *meta.Writer {
	t.Helper()
	im, err := meta.Open(t.Context(), s, "cluster")
	must(t, err)
	w, err := meta.Claim(t.Context(), s, im, controllerID)
	must(t, err)
	return w
}

func update(t *testing.T, w *meta.Writer, change func(*meta.Draft)) error {
	d := w.Image().Draft()
	change(d)
	return w.Commit(t.Context(), d)
}

func load(t *testing.T, s meta.Store, known *meta.Image) *meta.Image {
	t.Helper()
	im, err := meta.Load(t.Context(), s, known)
	must(t, err)
	return im
}

func topicID(n int) meta.TopicID { return meta.TopicID{byte(n >> 8), byte(n), 15: 1} }

// newTopic makes a topic whose partitions all differ.
func newTopic(id int, name string, partitions int) *meta.Topic {
	t := &meta.Topic{ID: topicID(id), Name: name, Partitions: make([]meta.Partition, partitions)}
	for i := range t.Partitions {
		t.Partitions[i] = meta.Partition{Replicas: []int32{1, 2, 3}, ISR: []int32{2, 1}, Leader: 2, LeaderEpoch: int32(i), Version: int32(id)}
	}
	return t
}

func put(t *meta.Topic) func(*meta.Draft) { return func(d *meta.Draft) { d.PutTopic(t) } }

func drop(id meta.TopicID) func(*meta.Draft) {
	return func(d *meta.Draft) {
		t := d.TopicByID(id)
		d.DropTopic(t.ID)
		d.Removals[t.ID] = &meta.Removal{ID: t.ID, Name: t.Name, Brokers: []int32{1, 2}}
	}
}

func wantSameImage(t *testing.T, got, want *meta.Image) {
	t.Helper()
	visible := func(im *meta.Image) []any {
		topics := map[meta.TopicID][]*meta.Topic{}
		for topic := range im.Topics() {
			topics[topic.ID] = []*meta.Topic{topic, im.Topic(topic.Name), im.Lookalike(topic.Name)}
		}
		s := im.Security()
		return []any{
			maps.Collect(maps.All(im.Groups())), s.Secret, s.Count(), maps.Collect(maps.All(s.Users)), maps.Collect(maps.All(s.ACLs)), maps.Collect(maps.All(s.Quotas)),
			im.Revision, im.ClusterID, im.ControllerID, im.ControllerEpoch, im.NextProducerID,
			im.Brokers, im.Removals, im.Settings, im.PartitionCount(), topics,
		}
	}
	if g, w := visible(got), visible(want); !reflect.DeepEqual(g, w) {
		t.Fatalf("images differ:\n got %v\nwant %v", g, w)
	}
}

// dump returns the data of every node under root, by path.
func dump(t *testing.T, s meta.Store, root string) map[string]string {
	t.Helper()
	names, err := s.Children(t.Context(), root)
	must(t, err)
	all := map[string]string{}
	for _, name := range names {
		p := strings.TrimSuffix(root, "/") + "/" + name
		nodes, err := s.Read(t.Context(), p)
		must(t, err)
		all[p] = string(nodes[0].Data)
		maps.Copy(all, dump(t, s, p))
	}
	return all
}
