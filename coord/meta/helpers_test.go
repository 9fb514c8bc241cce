package meta_test

import (
	"errors"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/quota"
	"github.com/weir-mq/weir/internal/scram"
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

// wantText checks that an error is one line with each of the phrases in it.
func wantText(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got error %v, want one line with %q", err, phrase)
		}
	}
}

// claim opens the store's cluster, and becomes its controller.
func claim(t testing.TB, s meta.Store, controllerID int32) *meta.Writer {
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

// secure puts a user, an ACL, a quota and a group's settings of one name, whose content goes by n.
func secure(d *meta.Draft, name string, n int) {
	d.PutGroupSettings(name, config.Values{"n": strconv.Itoa(n)})
	d.PutUser(name, meta.User{Super: n%2 == 0, Credentials: scram.Credentials{scram.SHA256: {Salt: []byte{0xff, byte(n)}, Iterations: n}}})
	d.PutACLs(acl.Pattern{Kind: acl.Topic, Name: name, Match: acl.Prefixed},
		[]acl.Entry{{Principal: acl.Anyone, Host: acl.Wildcard, Operation: acl.All + acl.Operation(n%10), Permission: acl.Deny}})
	d.PutQuotas(quota.Entity{User: quota.NameOf(&name), ClientID: quota.Default}, map[quota.Key]float64{quota.Produce: float64(n)})
}

func unsecure(d *meta.Draft, name string) {
	d.PutGroupSettings(name, nil)
	d.PutUser(name, meta.User{})
	d.PutACLs(acl.Pattern{Kind: acl.Topic, Name: name, Match: acl.Prefixed}, nil)
	d.PutQuotas(quota.Entity{User: quota.NameOf(&name), ClientID: quota.Default}, nil)
}

// smallSource returns a store with one topic, a running broker, and kinds of node that this release does not know.
func smallSource(t *testing.T) meta.Store {
	s := newEmbedded(t)()
	must(t, update(t, claim(t, s, 1), put(newTopic(1, "a", 2))))
	commit(t, s, create("/users", ""), create("/users/zoë", "{\"salt\":\"<\u2028\r\n\"}"), create("/users/raw", "\xff\x00"), ephemeral("/brokers/ids/1"))
	return s
}

// largeSource returns a store of over 1 MiB, which takes several transactions to copy.
func largeSource(t *testing.T) meta.Store {
	s := newEmbedded(t)()
	must(t, update(t, claim(t, s, 1), func(d *meta.Draft) {
		d.Brokers[1] = &meta.Broker{ID: 1, Epoch: 2}
		d.PutTopic(newTopic(0, "two pages", 501))
		d.PutTopic(newTopic(1, "small", 1))
		secure(d, "alice", 1)
	}))
	commit(t, s, create("/unknown", "a kind of node from a later release"))
	for i := range 4 {
		commit(t, s, create("/unknown/"+strconv.Itoa(i), strings.Repeat("x", 270_000)))
	}
	return s
}
