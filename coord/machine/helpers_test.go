package machine_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/goleak"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/machine/machinetest"
	"github.com/weir-mq/weir/wire/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A journal notes all that is applied to it.
type journal struct {
	lines   []string
	dropped chan struct{}
}

func (j *journal) Apply(r machine.Record, at machine.Origin) error {
	if string(r.Key) == "bad" {
		return errors.New("a bad record")
	}
	j.lines = append(j.lines, fmt.Sprintf("%d:%s/%d", at.Offset, r.Key, at.ProducerID))
	return nil
}

func (j *journal) ApplyMarker(m record.Marker, at machine.Origin) {
	j.lines = append(j.lines, fmt.Sprintf("%d:%t/%d", at.Offset, m.Commit, at.ProducerID))
}

func (j *journal) Loaded(*machine.Step) {}

func (j *journal) Dropped() { close(j.dropped) }

type fixture struct {
	*testing.T
	*machinetest.Topic
	runtime *machine.Runtime[*journal]
}

func start(t *testing.T) fixture {
	f := fixture{t, machinetest.NewTopic(t), machine.New(func() *journal { return &journal{dropped: make(chan struct{})} }, slog.New(slog.DiscardHandler))}
	t.Cleanup(f.runtime.Close)
	f.runtime.Follow(f.Replicas())
	return f
}

func (f fixture) lead(here bool) {
	f.Lead(here)
	f.runtime.Follow(f.Replicas())
}

// step runs a handler once the shard has loaded.
func (f fixture) step(handle func(*machine.Step)) (*journal, error) {
	for {
		j, err := machine.Do(f.Context(), f.runtime, "key", func(j *journal, s *machine.Step) *journal {
			handle(s)
			return j
		})
		if !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			return j, err
		}
	}
}

func (f fixture) mustStep(handle func(*machine.Step)) *journal {
	f.Helper()
	j, err := f.step(handle)
	f.wantError(err, nil)
	return j
}

func (f fixture) wantError(got, want error) {
	f.Helper()
	if !errors.Is(got, want) {
		f.Errorf("got error %v, want %v", got, want)
	}
}

func (f fixture) state() string { return strings.Join(f.mustStep(write()).lines, " ") }

// wantState checks the live state, and then the one that is loaded from the log.
func (f fixture) wantState(want string) {
	f.Helper()
	live := f.state()
	f.lead(false)
	f.lead(true)
	if loaded := f.state(); live != want || loaded != want {
		f.Errorf("live %q, loaded %q, want %q", live, loaded, want)
	}
}

// write is a step that writes a record for each key. With no keys it only reads.
func write(keys ...string) func(*machine.Step) {
	return func(s *machine.Step) {
		for _, key := range keys {
			s.Write(machine.Record{Key: []byte(key), Value: []byte{}})
		}
	}
}
