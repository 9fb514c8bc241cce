package replication

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// A reader that is ahead of a leader's log is either wrong, or has been to a later leader. To be
// told that it is wrong makes it give up its place, so the leader says that only while its
// followers show that there is no later one.

// touchWindow is how long a follower's last request counts. It sends one every heartbeat.
const touchWindow = 3 * heartbeat

var errOutOfTouch = refusal.New(kerr.NotLeaderForPartition, "this broker is out of touch with the partition's other replicas, and may no longer lead it")

// A contact is when a follower's stream last brought a request.
type contact struct {
	since time.Time
	after atomic.Int64 // a time.Duration
}

func (c *contact) note(now time.Time) { c.after.Store(int64(now.Sub(c.since))) }
func (c *contact) last() time.Time    { return c.since.Add(time.Duration(c.after.Load())) }

// A tie says whether a stream follows one partition under this leader's epoch.
type tie struct {
	follower int32
	contact  *contact
	holds    atomic.Bool
}

func (t *tie) set(holds bool) {
	if t.holds.Load() != holds {
		t.holds.Store(holds)
	}
}

// noteTie takes a tie in place of its follower's last. The caller holds the lock.
func (p *Partition) noteTie(t *tie) {
	if !slices.Contains(p.ties, t) {
		p.ties = append(slices.DeleteFunc(p.ties, func(old *tie) bool { return old.follower == t.follower }), t)
	}
}

// mayBeReplaced says that the replicas which are out of touch could have gone on without this
// leader. The caller holds the lock.
func (p *Partition) mayBeReplaced(now time.Time) bool {
	absent := rules.Without(p.state.Replicas, p.manager.brokerID)
	for _, t := range p.ties {
		if t.holds.Load() && now.Sub(t.contact.last()) < touchWindow {
			absent = rules.Without(absent, t.follower)
		}
	}
	return p.state.CouldCommitAmong(absent)
}
