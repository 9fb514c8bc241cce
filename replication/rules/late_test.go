package rules

import "testing"

func TestLogThatHasStartedOverIgnoresALateDivergence(t *testing.T) {
	f := Follower{LeaderEpoch: 5}
	late := Reply{LeaderEpoch: 5, End: 41, Order: Order{Diverged, 4, 36}, Start: 2}
	if got := f.Receive(late, Marks{Start: 41, Durable: 41, End: 41, LastEpoch: NoEpoch}, nil); got.Kind != Ignore {
		t.Errorf("got %+v, which takes the log's end back", got)
	}
}
