package machine_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
)

// startOnLoop runs a handler as an event loop would, once the shard lets it.
func (f fixture) startOnLoop(handle func(*machine.Step) error) (taken bool, done <-chan error) {
	f.mustStep(write())
	result := make(chan error, 1)
	for ran := false; !ran; {
		taken = machine.Start(machine.Caller{}, f.runtime, "key", func(_ *journal, s *machine.Step) error {
			ran = true
			return handle(s)
		}, func(err error) { result <- err })
	}
	return taken, result
}

func TestStepsOnAnEventLoopCommitBeforeTheyAreDone(t *testing.T) {
	f := start(t)
	for i, key := range []string{"the log has no segment yet", "now it has"} {
		_, done := f.startOnLoop(func(s *machine.Step) error {
			write(key)(s)
			return kerr.PolicyViolation
		})
		if f.wantError(<-done, kerr.PolicyViolation); len(f.Batches()) != i+1 {
			t.Errorf("%s: the step was done before its commit", key)
		}
	}
	f.wantState("0:the log has no segment yet/-1 1:now it has/-1")
}

func TestAnEventLoopIsSparedLongWorkAndABusyShard(t *testing.T) {
	f := start(t)
	if taken, done := f.startOnLoop(func(*machine.Step) error { return machine.ErrWouldBlock }); taken || len(done) > 0 {
		t.Error("a step that declined was answered")
	}
	f.mustStep(func(*machine.Step) {
		if machine.Start(machine.Caller{}, f.runtime, "key", func(*journal, *machine.Step) error { return nil }, func(error) {}) {
			t.Error("a step ran beside another")
		}
	})
}
