package replication

import (
	"slices"
	"sync"
	"time"
)

// throttling is what a follower needs to pace its catching up.
type throttling struct {
	replied        bool
	leaderAppended int64 // as of the last reply
	credit         int64 // bytes that producers have added, and that have not been copied yet
}

// throttle paces a new replica. What producers add meanwhile is free, so that it catches up
// at the throttle's rate however busy the partition is.
func (p *Partition) throttle(role *following, head *replyEntry, now time.Time) {
	bytes := int64(head.RecordBytes)
	if role.replied {
		role.credit = min(role.credit+head.Appended-role.leaderAppended, maxCreditBytes)
	}
	role.leaderAppended, role.replied = head.Appended, true
	free := min(role.credit, bytes)
	role.credit -= free

	self, settings := p.manager.brokerID, p.Settings()
	if bytes > free && !slices.Contains(p.state.ISR, self) && (settings.ThrottleAll || slices.Contains(p.state.Adding, self)) {
		p.pause(role, latest(
			p.manager.pace.after(bytes-free, settings.FollowerThrottle, now),
			role.from.pace.after(bytes-free, head.Throttle, now)))
	}
}

// maxCreditBytes bounds the burst that a throttled replica can save up.
const maxCreditBytes = 256 << 20

func latest(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// A pace spreads bytes over time.
type pace struct {
	mu   sync.Mutex
	free time.Time
}

// after returns when the given bytes, on top of all before them, are paid for at a rate.
func (p *pace) after(bytes, bytesPerSecond int64, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = latest(p.free, now).Add(time.Duration(float64(bytes) / float64(max(bytesPerSecond, 1)) * float64(time.Second)))
	return p.free
}
