package meta_test

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

// patchedStore shows other data in one node.
type patchedStore struct {
	meta.Store
	path string
	data []byte
}

func (s patchedStore) Read(ctx context.Context, paths ...string) ([]meta.Node, error) {
	nodes, err := s.Store.Read(ctx, paths...)
	if i := slices.Index(paths, s.path); i >= 0 && err == nil {
		nodes[i].Data = s.data
	}
	return nodes, err
}

// FuzzLoad puts any bytes into one node, as someone with zkCli can. An image that loads must add up.
func FuzzLoad(f *testing.F) {
	nodes := map[string][]byte{}
	store := &tappedStore{Store: newEmbedded(f)(), onCommit: func(ops []meta.Op, commit func() error) error {
		for _, op := range ops {
			if len(op.Data) > 0 {
				nodes[op.Path] = op.Data
			}
		}
		return commit()
	}}
	w := claim(f, store, 1)
	d := w.Image().Draft()
	d.PutTopic(newTopic(1, "a", 2))
	d.Brokers[1], d.Settings[1], d.NextProducerID = &meta.Broker{ID: 1}, config.Values{"log.retention.ms": "1"}, 1000
	d.Removals[topicID(2)] = &meta.Removal{ID: topicID(2), Name: "b", Brokers: []int32{1}}
	must(f, w.Commit(f.Context(), d))
	paths := slices.Sorted(maps.Keys(nodes))
	for i, path := range paths {
		f.Add(uint8(i), nodes[path])
	}
	f.Fuzz(func(t *testing.T, node uint8, data []byte) {
		im, err := meta.Load(t.Context(), patchedStore{store, paths[int(node)%len(paths)], data}, nil)
		if err != nil {
			return
		}
		partitions := 0
		for topic := range im.Topics() {
			if partitions += len(topic.Partitions); im.Topic(topic.Name) != topic {
				t.Errorf("topic %q cannot be found by name", topic.Name)
			}
		}
		if partitions != im.PartitionCount() {
			t.Errorf("%d partitions are counted as %d", partitions, im.PartitionCount())
		}
	})
}
