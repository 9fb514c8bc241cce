package rules

import "testing"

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
