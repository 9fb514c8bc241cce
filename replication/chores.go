package replication

import (
	"time"

	"github.com/weir-mq/weir/replication/rules"
)

// retryDelay follows a failure of a replica's storage.
const retryDelay = time.Second

// A chore is work on the log that the rules ask for, and that nothing waits in line for.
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

func (p *Partition) doChores() {
	m := p.manager
	for more := true; more; {
		m.diskSlots <- struct{}{}
		var err error
		more, err = p.doChore()
		<-m.diskSlots
		if err != nil {
			p.complain("cannot bring a replica's log in line with its leader's", err)
			pause(m.ctx, retryDelay)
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
	p.choring = more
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
