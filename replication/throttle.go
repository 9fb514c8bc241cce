package replication

import (
	"slices"
	"sync"
	"time"
)

const (
	// maxCreditBytes bounds the burst that a throttled replica can save up.
	maxCreditBytes = 256 << 20
	// throttleRecheck is how soon a replica that is held back notices a new rate.
	throttleRecheck = 500 * time.Millisecond
)

// throttling is what a follower needs to pace its catching up.
type throttling struct {
	heldBack       bool // out of the stream, until what it copied is paid for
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
		p.holdBack(role, bytes-free, now)
	}
}

// holdBack charges bytes to this broker's throttle and to its leader's, and keeps the partition
// out of its stream until both are paid. The caller holds the lock.
func (p *Partition) holdBack(role *following, bytes int64, now time.Time) {
	wait := max(
		p.manager.pace.charge(bytes, p.Settings().FollowerThrottle, now),
		role.from.pace.charge(bytes, p.manager.cluster.Load().Throttles[role.from.leader], now))
	if role.heldBack = wait > 0; !role.heldBack {
		role.from.report(p)
		return
	}
	time.AfterFunc(min(wait, throttleRecheck), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.follower == role {
			p.holdBack(role, 0, time.Now())
		}
	})
}

// A pace spreads bytes over time. It keeps its debt in bytes, so a new rate applies at once.
type pace struct {
	mu    sync.Mutex
	debt  float64
	since time.Time
}

// charge adds to the debt, and returns how long it takes to pay at the given rate.
func (p *pace) charge(bytes, bytesPerSecond int64, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	rate := float64(max(bytesPerSecond, 1))
	p.debt, p.since = max(p.debt-rate*now.Sub(p.since).Seconds(), 0)+float64(bytes), now
	return time.Duration(min(p.debt/rate, time.Hour.Seconds()) * float64(time.Second))
}
