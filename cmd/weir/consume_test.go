package main

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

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
	want, consumed := r.watch("consume", "t", "-o", "-1")
	want("old\n")
	r.run("", "topic", "add-partitions", "t", "1")
	r.run("new\n", "produce", "t", "-p", "1")
	want("new\n")
	r.run("", "topic", "delete", "t", "--yes")
	if err := <-consumed; err == nil || err.Error() != topicError("t", kerr.UnknownTopicID).Error() {
		t.Errorf("got %v", err)
	}
}

func TestConsumeEndsOnTrimmedPartitions(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.run("a\nb\nc\n", "produce", "t")
	for i, want := range []string{"b\nc\n", "c\n", ""} {
		r.run("", "topic", "trim", "t", "--before", strconv.Itoa(i+1), "--yes")
		if got := r.run("", "consume", "t", "-e"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
