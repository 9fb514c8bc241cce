package simulation

import (
	"slices"

	"github.com/weir-mq/weir/replication/rules"
)

// heal ends the faults, and demands that the cluster recovers and takes writes.
func (w *world) heal() {
	w.healing = true
	for from := range w.links {
		for to := range w.links[from] {
			w.links[from][to].blockedUntil = 0
		}
	}
	for _, b := range w.brokers {
		b.start()
	}
	replaceController(w, nil)

	written := make([]int32, len(w.histories)) // the id of a record written since
	for w.failure == nil {
		recovered := true
		for i, h := range w.histories {
			leader := h.settledLeader()
			if leader != nil && (written[i] == 0 || !leader.endsWith(written[i])) && leader.produce(true) {
				written[i] = w.lastRecord
			}
			recovered = recovered && leader != nil && leader.endsWith(written[i]) && h.converged(leader)
		}
		switch {
		case recovered:
			return
		case w.tick == faultTicks+healTicks:
			w.failf("no recovery: %+v", states(w.image))
		case w.tick == faultTicks+healTicks/2:
			w.replaceDamagedDisks()
		}
		w.step()
	}
}

// replaceDamagedDisks is the operator's part, where no readable log is left to copy from.
func (w *world) replaceDamagedDisks() {
	for _, h := range w.histories {
		damaged := func(id int32) bool { return w.broker(id).replicas[h.index].disk.damaged }
		s := h.state()
		if s.Leader != rules.NoLeader && damaged(s.Leader) {
			w.broker(s.Leader).wipe()
		} else if !slices.ContainsFunc(s.Replicas, func(id int32) bool { return !damaged(id) }) {
			w.broker(s.Replicas[0]).wipe()
		}
	}
}

// settledLeader returns the partition's leader, once the controller has nothing left to do for it.
func (h *history) settledLeader() *replica {
	s := h.state()
	if s.Leader == rules.NoLeader || len(s.ISR) < len(s.Replicas) || s.Reassigning() || s.Successor != nil ||
		s.Majority != s.WantMajority || len(s.Leaving)+len(s.Doubtful)+len(s.Eligible) > 0 {
		return nil
	}
	if r := h.broker(s.Leader).replicas[h.index]; r.leader != nil && r.state.Version == s.Version {
		return r
	}
	return nil
}

func (r *replica) endsWith(id int32) bool {
	return r.disk.end() > 0 && r.disk.records[r.disk.end()-1].id == id
}

// converged says whether every replica has committed all of the leader's log. By then they must
// be alike, whatever was lost on the way.
func (h *history) converged(leader *replica) bool {
	for _, id := range h.state().Replicas {
		d := h.broker(id).replicas[h.index].disk
		if d.committed != leader.disk.end() || !h.broker(id).replicas[h.index].endsWith(leader.disk.records[d.committed-1].id) {
			return false
		}
		for offset := d.start; offset < d.end(); offset++ {
			if !leader.disk.holds(offset, d.records[offset]) {
				h.failf("brokers %d and %d differ at offset %d after recovery", id, leader.id, offset)
			}
		}
	}
	for offset, c := range h.promised() {
		if !leader.disk.holds(int64(offset), c.record) {
			h.failf("committed offset %d is gone after recovery", offset)
		}
	}
	return true
}
