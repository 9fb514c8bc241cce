package machine_test

import (
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
)

func TestALoadThatMeetsDamageHasTheLogChecked(t *testing.T) {
	f := start(t)
	f.mustStep(write("a"))
	f.lead(false)
	found := f.Damage()
	f.lead(true)
	select {
	case <-found:
	case <-time.After(time.Minute):
		t.Error("the log does not know of its damage")
	}
}

// A table holds the keys that have a value, and calls back after each record.
type table struct {
	journal
	keys    map[string]bool
	applied func()
}

func (tb *table) Apply(r machine.Record, _ machine.Origin) error {
	tb.keys[string(r.Key)] = r.Value != nil
	tb.applied()
	return nil
}

func TestALoadStartsOverIfATombstoneIsPurgedAheadOfIt(t *testing.T) {
	f := start(t)
	f.CompactEagerly()
	f.lead(false)
	f.lead(true)
	f.mustStep(write("deleted"))
	f.mustStep(func(s *machine.Step) { s.Write(machine.Record{Key: []byte("deleted")}) })
	f.mustStep(write("kept"))
	f.runtime.Close()

	compact := sync.OnceFunc(func() { f.wantError(f.Compact(), nil) })
	runtime := machine.New(func() *table {
		return &table{journal{dropped: make(chan struct{})}, map[string]bool{}, compact}
	}, slog.New(slog.DiscardHandler))
	defer runtime.Close()
	runtime.Follow(f.Replicas())
	for {
		keys, err := machine.Do(t.Context(), runtime, "key", func(tb *table, _ *machine.Step) map[string]bool { return tb.keys })
		if errors.Is(err, kerr.CoordinatorLoadInProgress) {
			continue
		}
		if purged := f.Replicas()[0].Purged(); err != nil || purged == 0 || keys["deleted"] || !keys["kept"] {
			t.Errorf("purged below %d, loaded %v with error %v", purged, keys, err)
		}
		return
	}
}
