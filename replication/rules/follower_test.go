package rules

import "testing"

func TestTruncationRepeatsUntilTheLogsAgree(t *testing.T) {
	s, f, own := lead(t, three(), 0, 1, 1, 3, 3), Follower{LeaderEpoch: epoch}, log{0, 0, 2, 2, 4, 4}
	late := s.report(2, own.marks())
	for _, want := range []Action{{Kind: Truncate, Offset: 4}, {Kind: Truncate, Offset: 2}, {Kind: Truncate, Offset: 1}} {
		if got := f.Receive(s.report(2, own.marks()), own.marks(), own); got != want {
			t.Fatalf("with %v: got %+v, want %+v", own, got, want)
		}
		own = own[:want.Offset]
	}
	if got := f.Receive(s.report(2, own.marks()), own.marks(), own); got.Kind != Append {
		t.Fatalf("got %+v", got)
	}

	s.write(1)
	if got := f.Receive(late, s.log.marks(), s.log); got.Kind != Ignore || !f.Agrees {
		t.Errorf("a late order gave %+v", got)
	}
}

// startedOver is a log whose first record is at offset 2, of epoch 4.
type startedOver struct{}

func (startedOver) EpochEnd(int32) (int32, int64) { return NoEpoch, 2 }

func TestFollowerThatStartedOverKeepsItsStart(t *testing.T) {
	s, f := lead(t, three(), 1, 1), Follower{LeaderEpoch: epoch}
	own := Marks{Start: 2, Durable: 3, End: 3, LastEpoch: 4}
	if got := f.Receive(s.report(2, own), own, startedOver{}); got != (Action{Kind: Truncate, Offset: 2}) {
		t.Errorf("got %+v", got)
	}
}

func TestLogThatHasStartedOverIgnoresALateDivergence(t *testing.T) {
	f := Follower{LeaderEpoch: 5}
	late := Reply{LeaderEpoch: 5, End: 41, Order: Order{Diverged, 4, 36}, Start: 2}
	if got := f.Receive(late, Marks{Start: 41, Durable: 41, End: 41, LastEpoch: NoEpoch}, nil); got.Kind != Ignore {
		t.Errorf("got %+v, which takes the log's end back", got)
	}
}

func TestLogThatHasStartedOverIgnoresAnOrderFromBeforeThat(t *testing.T) {
	f, empty := Follower{}, Marks{LastEpoch: NoEpoch}
	if got := f.Receive(Reply{Order: Order{Kind: StartOver, Offset: 7}, Start: 7}, empty, nil); got != (Action{Kind: Restart, Offset: 7}) {
		t.Fatalf("got %+v", got)
	}
	empty.Start, empty.Durable, empty.End = 7, 7, 7
	late := Reply{End: 7, Order: Order{Kind: StartOver, Offset: 2}, Start: 2}
	if got := f.Receive(late, empty, nil); got.Kind != Ignore {
		t.Errorf("got %+v, which takes the log's start back", got)
	}
}

// oneEpoch is a log whose only epoch is 0, and ends at this offset.
type oneEpoch int64

func (end oneEpoch) EpochEnd(int32) (int32, int64) { return 0, int64(end) }

func TestPurgeStartsALaggingFollowerOver(t *testing.T) {
	leader := Marks{Start: 2, Durable: 20, End: 20, Purged: 10}
	restart, copying := Action{Restart, 2, 10}, Action{Kind: Append}
	for name, c := range map[string]struct {
		log  Marks
		want Action
	}{
		"behind the purge":                  {Marks{End: 9}, restart},
		"behind it, after an earlier one":   {Marks{End: 9, Purged: 5}, restart},
		"copying from another leader":       {Marks{End: 9, Purged: 11}, restart},
		"empty, and yet to adopt":           {Marks{Start: 2, End: 2, LastEpoch: NoEpoch}, restart},
		"copying since the purge":           {Marks{End: 9, Purged: 10}, copying},
		"with all that the leader has lost": {Marks{End: 10}, copying},
	} {
		for _, agrees := range []bool{false, true} {
			reply := Reply{End: c.log.End, Order: judge(c.log, leader, oneEpoch(20)), Start: leader.Start, Purged: leader.Purged}
			follower := Follower{Agrees: agrees}
			if got := follower.Receive(reply, c.log, oneEpoch(c.log.End)); got != c.want {
				t.Errorf("%s (agrees: %t): got %+v, want %+v", name, agrees, got, c.want)
			}
		}
	}
}
