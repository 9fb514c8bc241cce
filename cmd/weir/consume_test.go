package main

import (
	"bufio"
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// transact sends values to topic t in a transaction, and returns a way to end that.
func (r *rig) transact(id string, values ...string) (end func(kgo.TransactionEndTry)) {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.addr), kgo.TransactionalID(id), kgo.DefaultProduceTopic("t"))
	r.check(err)
	r.t.Cleanup(client.Close)
	r.check(client.BeginTransaction())
	for _, value := range values {
		r.check(client.ProduceSync(r.t.Context(), kgo.StringRecord(value)).FirstErr())
	}
	return func(how kgo.TransactionEndTry) { r.check(client.EndTransaction(r.t.Context(), how)) }
}

func TestTheLastRecordsAreCountedNotTheirOffsets(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run("a\nb\n", "produce", "t")
	r.transact("1", "c", "d")(kgo.TryCommit)
	r.transact("1", "x", "x", "x", "x", "x", "x", "x", "x", "x")(kgo.TryAbort)
	r.transact("1") // which waits for the markers
	for last, want := range map[string]string{"-0": "", "-1": "d\n", "-3": "b\nc\nd\n", "-5": "a\nb\nc\nd\n", "-99": "a\nb\nc\nd\n"} {
		if got := r.run("", "consume", "t", "-o", last, "-e"); got != want {
			t.Errorf("-o %s gives %q, want %q", last, got, want)
		}
	}
}

func TestConsumeEndsThoughItsLastOffsetIsNeverSeen(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run("a\n", "produce", "t")
	end := r.transact("aborted", "x")
	r.transact("open", "y")
	end(kgo.TryAbort) // its marker comes after the open transaction's record
	r.transact("aborted")
	if got := r.run("", "consume", "t", "-e"); got != "a\n" {
		t.Errorf("got %q", got)
	}
}

func TestConsumeFollowsNewPartitionsUntilTheTopicGoes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run("older\nold\n", "produce", "t")
	screen, out := io.Pipe()
	consumed := r.start(nil, out, "consume", "t", "-o", "-1")
	shown := bufio.NewReader(screen)
	want := func(line string) {
		if got, err := shown.ReadString('\n'); got != line {
			t.Fatalf("got %q, %v; want %q", got, err, line)
		}
	}
	want("old\n")
	r.run("", "topic", "add-partitions", "t", "1")
	r.run("new\n", "produce", "t", "-p", "1")
	want("new\n")
	r.run("", "topic", "delete", "t", "--yes")
	if err := <-consumed; err == nil || err.Error() != topicError("t", kerr.UnknownTopicID).Error() {
		t.Errorf("got %v", err)
	}
}
