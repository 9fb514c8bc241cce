package txn

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
)

// FuzzApply checks that a record that is taken can be written again, and undone by its tombstone.
func FuzzApply(f *testing.F) {
	open := unknownID
	open.State, open.Partitions, open.lastEpoch = kmsg.TransactionStateOngoing, []Partition{{"a", 0}, {"a", 1}, {"b", 0}}, 3
	f.Add(encodeKey("id"), open.encode())
	f.Add(encodeKey(""), unknownID.encode())
	f.Fuzz(func(t *testing.T, key, value []byte) {
		sh := &shard{entries: map[string]*entry{}}
		if sh.Apply(machine.Record{Key: key, Value: value}, machine.Origin{}) != nil {
			return
		}
		for _, e := range sh.entries {
			written := e.encode()
			if again, err := decode(written); err != nil || !bytes.Equal(again.encode(), written) {
				t.Errorf("%+v came back as %+v: %v", e.Transaction, again, err)
			}
		}
		if err := sh.Apply(machine.Record{Key: key}, machine.Origin{}); err != nil || len(sh.entries) > 0 || sh.bytes != 0 {
			t.Errorf("a tombstone left %d ids and %d bytes: %v", len(sh.entries), sh.bytes, err)
		}
	})
}
