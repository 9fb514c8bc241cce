package replication

import (
	"slices"
	"time"

	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/replication/rules"
)

const (
	// retryDelay follows a failure of a replica's storage.
	retryDelay = time.Second
	// leisurelyChores is how many of those that nothing waits for run at once.
	leisurelyChores = 2
)

// A chore is work on the log that the rules ask for, and that runs in the background.
type chore struct {
	record bool // the leader epoch
	epoch  int32
	trimTo int64
}

// nextChore returns what is to be done, or the zero chore. The caller holds the lock.
func (p *Partition) nextChore(marks rules.Marks) chore {
	if p.leader != nil && p.leader.ShouldRecord(marks) || p.follower != nil && p.follower.ShouldRecord(marks) {
		return chore{record: true, epoch: p.state.LeaderEpoch}
	}
	if p.follower != nil {
		if start, should := p.follower.ShouldTrim(marks); should {
			return chore{trimTo: start}
		}
	}
	return chore{}
}

// startChores sees to it that what is to be done is done. The caller holds the lock.
func (p *Partition) startChores(marks rules.Marks) {
	next := p.nextChore(marks)
	if next == (chore{}) {
		return
	}
	if p.hurry == nil {
		hurry := make(chan struct{}, 1)
		if p.manager.background(func() { p.doChores(hurry) }) {
			p.hurry = hurry
		}
	}
	if !next.record || p.epochAwaited() {
		signal(p.hurry)
	}
}

// epochAwaited says that a commit or a change of the state waits for the epoch to be recorded.
func (p *Partition) epochAwaited() bool {
	switch {
	case p.state.Successor != nil, p.state.Reassigning():
		return true
	case p.leader != nil:
		return !p.leader.Established()
	}
	return p.follower.leaderCommitted < p.follower.EpochStart || !slices.Contains(p.state.ISR, p.manager.brokerID)
}

// doChores waits in a narrow line unless it is hurried. After a failover thousands of replicas
// have an epoch to record, and all those syncs at once would stall producers, whose first batch
// makes the chore needless.
func (p *Partition) doChores(hurry <-chan struct{}) {
	m := p.manager
	for more := true; more; {
		slots := m.leisureSlots
		select {
		case slots <- struct{}{}:
		case <-hurry:
			slots = m.diskSlots
			slots <- struct{}{}
		}
		var err error
		more, err = p.doChore()
		<-slots
		if err != nil {
			p.complain("cannot bring a replica's log in line with its leader's", err)
			pause.For(m.ctx, retryDelay)
		}
	}
}

// doChore holds editMu, so no truncation can undo the reason for the chore before it is done.
func (p *Partition) doChore() (more bool, err error) {
	p.editMu.Lock()
	defer p.editMu.Unlock()
	p.mu.Lock()
	marks, err := p.marks()
	next := p.nextChore(marks)
	more = err == nil && next != chore{} && p.manager.ctx.Err() == nil
	if !more {
		p.hurry = nil
	}
	p.mu.Unlock()
	switch {
	case !more:
		return false, nil
	case next.record:
		err = p.log.RecordEpoch(next.epoch)
	default:
		err = p.log.DeleteBefore(next.trimTo)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progressed()
	return true, err
}
