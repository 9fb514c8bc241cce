package meta_test

import (
	"reflect"
	"strconv"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
)

func TestInventoryCountsOnlyWholeAndForItsRestore(t *testing.T) {
	s := newEmbedded(t)()
	must(t, snapshot(t, smallSource(t)).Restore(t.Context(), s, restoredAt))
	restore := load(t, s, nil).Restore
	want := func(restore meta.Restore, inventories ...meta.Inventory) {
		t.Helper()
		got, err := meta.ReadInventories(t.Context(), s, restore)
		must(t, err)
		for _, inventory := range inventories {
			if !reflect.DeepEqual(got[inventory.BrokerID], inventory) {
				t.Fatalf("broker %d has %d topics of %d", inventory.BrokerID, len(got[inventory.BrokerID].Topics), len(inventory.Topics))
			}
		}
		if len(got) != len(inventories) {
			t.Fatalf("got %d inventories, want %d", len(got), len(inventories))
		}
	}
	small, large := meta.Inventory{BrokerID: 10}, meta.Inventory{BrokerID: 1}
	for i := range 8000 {
		large.Topics = append(large.Topics, meta.Holding{ID: topicID(i), Name: strconv.Itoa(i), Partitions: []int32{0}})
	}
	must(t, meta.PutInventory(t.Context(), s, restore, small))
	wantError(t, meta.PutInventory(t.Context(), failingAt(s, 2, false), restore, large), errLost)
	want(restore, small)
	must(t, meta.PutInventory(t.Context(), s, restore, large))
	must(t, meta.BecomeMerger(t.Context(), s))
	wantError(t, meta.BecomeMerger(t.Context(), s), meta.ErrNodeExists)
	want(restore, small, large)
	want(meta.Restore{Revision: restore.Revision + 1})

	large.Topics = large.Topics[:1]
	must(t, meta.PutInventory(t.Context(), s, restore, large))
	want(restore, small, large)
	must(t, meta.ClearInventories(t.Context(), s))
	want(restore)
}
