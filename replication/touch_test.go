package replication

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
)

func TestOnlyALeaderInTouchCallsAReaderTooFarAhead(t *testing.T) {
	follow := func(p *pair, leader int32) {
		replica := p.fetcher.partitions[p.leaders[0].id]
		state := replica.state
		state.Leader, state.LeaderEpoch, state.Version = leader, 1, 1
		replica.assign(state, replica.Settings(), time.Now())
		p.ask()
	}
	for _, test := range []struct {
		name    string
		event   func(*pair)
		inTouch bool
	}{
		{"its follower asks", func(*pair) {}, true},
		{"its follower is silent", func(p *pair) { p.feed.contact.note(time.Now().Add(-touchWindow)) }, false},
		{"its follower hangs up", func(p *pair) { p.feed.Close() }, false},
		{"its follower has taken over", func(p *pair) { follow(p, followerID) }, false},
		{"its follower knows a later epoch", func(p *pair) { follow(p, leaderID) }, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := newPair(t, 1)
			p.produce()
			p.ask()
			p.feed.contact.note(time.Now().Add(time.Hour)) // however slow the machine is
			test.event(p)
			fetch := func(offset int64, lastEpoch int32) error {
				w := Watch{Notify: func() {}}
				defer w.Cancel()
				fetched, err := p.leaders[0].Fetch(Fetch{Offset: offset, KnownEpoch: engine.NoEpoch, LastEpoch: lastEpoch, MayBlock: true}, &w)
				fetched.Release()
				return err
			}
			p.must(fetch(1, 0))

			wantFetch, wantEpoch := error(kerr.NotLeaderForPartition), error(kerr.NotLeaderForPartition)
			if test.inTouch {
				wantFetch, wantEpoch = kerr.OffsetOutOfRange, nil
			}
			if err := fetch(2, engine.NoEpoch); !errors.Is(err, wantFetch) {
				t.Errorf("a later offset got %v, want %v", err, wantFetch)
			}
			if err := fetch(1, 1); !errors.Is(err, wantFetch) {
				t.Errorf("a later epoch got %v, want %v", err, wantFetch)
			}
			if _, err := p.leaders[0].EpochEnd(1, engine.NoEpoch); !errors.Is(err, wantEpoch) {
				t.Errorf("the end of a later epoch got %v, want %v", err, wantEpoch)
			}
		})
	}
}
