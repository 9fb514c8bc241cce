package replication

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// A replica with damage heals in three steps. It tells the controller, and serves around the damage
// meanwhile. The controller, if others have everything, makes it doubtful under a new leader epoch.
// Before it has reported anything under that epoch, it moves its log aside and starts an empty one.

// tellDamage takes the first step, if it is due. The caller holds the lock.
func (p *Partition) tellDamage() {
	if !p.toldDamage && len(p.state.Replicas) > 1 && p.log.Flawed() {
		p.toldDamage = true
		p.manager.outbox.post(rules.Note{ID: p.id, Damaged: new(p.state.Version)})
	}
}

// isToCopyAfresh says that a state which is about to be assigned is the controller's answer.
func (p *Partition) isToCopyAfresh(state rules.State) bool {
	return p.log.Flawed() && slices.Contains(state.Doubtful, p.manager.brokerID) && state.LeaderEpoch != p.state.LeaderEpoch
}

// heal returns the replica that is to be assigned a state, in place of one with a flawed log. The
// caller holds applyMu, under which alone a replica's state changes.
func (p *Partition) heal(state rules.State) (*Partition, error) {
	m := p.manager
	if len(state.Replicas) == 1 {
		p.log.ReadAround()
	}
	_, offline := p.marks() // if so, it has reported nothing in this run
	counted := slices.Contains(state.ISR, m.brokerID) || slices.Contains(state.Eligible, m.brokerID)
	if state.Leader == rules.NoLeader || counted || offline == nil && !p.isToCopyAfresh(state) {
		return p, nil
	}
	p.stop()
	discard := m.store.GiveUp
	if offline != nil { // the leader may have been elected for want of it, and have less
		discard = m.store.SetAside
	}
	err := discard(p.log)
	return newPartition(m, m.store.Log(p.log.Name())), err
}

// readRefusal is storageRefusal for a consumer. Damage that no other replica can make good gets a
// code that clients show, where the usual one has them try again in silence.
func (p *Partition) readRefusal(err error) error {
	if err == nil {
		return nil
	}
	if flaw, ok := errors.AsType[engine.Flaw](err); ok && !p.Replicated() {
		p.complain("a consumer has reached damaged records", err)
		return refusal.New(kerr.CorruptMessage, "the partition is damaged: %v", flaw)
	}
	return p.storageRefusal(err)
}
