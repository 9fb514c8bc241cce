package group

import (
	"testing"

	"github.com/weir-mq/weir/coord/machine"
)

// FuzzApply loads a real log and then any record. If that is taken, the state must still be whole
// enough to list, describe and weigh.
func FuzzApply(f *testing.F) {
	fx := start(f)
	fx.create("t", 2)
	fx.commit("classic", fx.joinAlone("classic", "t"), 1, "t", 5, -1)
	fx.heartbeat(Client{}, heartbeatOf("consumer", "m", epochJoin, "t"))
	log := fx.entries()
	for _, e := range log {
		f.Add(e.Key, e.Value, false)
		f.Add(e.Key, []byte{}, true)
	}
	f.Fuzz(func(t *testing.T, key, value []byte, tombstone bool) {
		sh, origin := newShard(fx.Coordinator), machine.Origin{ProducerID: -1}
		for _, e := range log {
			if err := sh.Apply(e.Record, origin); err != nil {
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
