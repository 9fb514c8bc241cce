package simulation

import (
	"slices"

	"github.com/weir-mq/weir/replication/rules"
)

// A replica does for one partition on one broker what package replication does with real I/O.
type replica struct {
	*broker
	history *history
	disk    *disk
	state   *rules.State // nil until the broker's run has an image
	role
}

// A role is what a replica keeps in memory for one leader epoch.
type role struct {
	leader  *rules.Leader
	waiting [maxBrokers + 1]*request // by follower

	follower *rules.Follower
	reported rules.Marks
	askAt    int // when to give up on the outstanding request

	recording bool
	noteAt    int
}

// A request is a report that asks for records.
type request struct {
	from   rules.Peer
	runs   int // of the follower's broker
	report rules.Report
	by     int // the tick at which it is answered even if there are none
}

func (r *replica) marks() rules.Marks {
	m := r.disk.marks()
	if r.sabotage == noVouching {
		m.RecordedEpoch = r.state.LeaderEpoch
	}
	return m
}

// assume takes the role that a state gives the replica.
func (r *replica) assume(state *rules.State) {
	old := r.state
	if r.state = state; old != nil && old.LeaderEpoch == state.LeaderEpoch && (r.leader != nil || r.follower != nil) {
		if r.leader != nil {
			r.leader.Update(*state, r.marks(), r.now)
			r.lead()
		}
		return
	}
	// A log that gives way counts as lost. As a leader's, it is of no use in the election that follows.
	if r.disk.flawed && slices.Contains(state.Doubtful, r.id) && (old == nil || old.LeaderEpoch != state.LeaderEpoch) &&
		(state.Leader != rules.NoLeader || r.leader != nil) {
		r.seen["a flawed log given up"]++
		r.lose(r, true)
	}
	r.role = role{}
	switch {
	case slices.Contains(state.Leaving, r.id):
		r.disk = r.newDisk()
		r.history.excuse()
	case !slices.Contains(state.Replicas, r.id), state.Leader == rules.NoLeader:
	case state.Leader != r.id:
		if r.disk.damaged {
			r.seen["a damaged log replaced"]++
			r.disk = r.newDisk()
		}
		if r.sabotage == noEpochTruncation {
			r.disk.truncate(max(r.disk.committed, r.disk.start))
		}
		r.follower = &rules.Follower{LeaderEpoch: state.LeaderEpoch}
	case !r.disk.damaged:
		r.history.leads(r)
		r.leader = rules.NewLeader(r.id, *state, r.marks(), r.disk.committed, r.now)
		r.lead()
	}
}

func (r *replica) work() {
	d := r.disk
	if d.synced < d.end() && r.chance(r.syncs) && (d.marks().Durable < d.end() || r.chance(10)) {
		d.sync()
	}
	if d.saved < d.committed && r.chance(10) {
		d.saved = d.committed
	}
	if d.flawed && r.state != nil && r.chance(20) {
		from, note := r.peer(), rules.Note{ID: partitionID(r.history.index), Damaged: &r.state.Version}
		r.post(r.id, hub, func() { r.hear(from, note) })
	}
	switch {
	case r.state == nil:
	case r.leader != nil:
		if !r.healing && r.chance(r.writes) {
			r.produce(r.chance(50))
		}
		r.lead()
	case r.follower != nil:
		r.follow()
	case slices.Contains(r.state.Leaving, r.id):
		r.tell(rules.Note{Left: &r.state.Version})
	case r.state.Leader == rules.NoLeader && slices.Contains(r.state.Replicas, r.id):
		r.vote()
	}
}

// tell sends a note, unless one was sent a moment ago.
func (r *replica) tell(note rules.Note) {
	if r.tick >= r.noteAt {
		from := r.peer()
		note.ID, r.noteAt = partitionID(r.history.index), r.tick+retryTicks
		r.post(r.id, hub, func() { r.hear(from, note) })
	}
}

func (r *replica) vote() {
	position := r.disk.marks().Position()
	switch {
	case !r.disk.marks().MayVote() && r.sabotage != noSyncToVote:
		return
	case r.disk.damaged:
		position = rules.Unusable
	case r.sabotage == noElectionRule:
		position = rules.Position{}
	}
	r.tell(rules.Note{Ballot: &rules.Ballot{LeaderEpoch: r.state.LeaderEpoch, Position: position}})
}

// recordEpoch syncs the log and records the epoch in the background, so the role may have
// changed by the time it is done.
func (r *replica) recordEpoch() {
	if d, epoch := r.disk, r.state.LeaderEpoch; !r.recording {
		r.recording = true
		r.after(r.delay(), r.inRun(func() { d.recordEpoch(epoch) }))
	}
}

func (r *replica) produce(all bool) bool {
	if r.leader.Admit(all, r.now) != nil {
		return false
	}
	for range 1 + r.rand.IntN(2) {
		r.lastRecord++
		r.disk.records = append(r.disk.records, record{r.state.LeaderEpoch, r.lastRecord})
	}
	r.history.wrote(r)
	return true
}

func (r *replica) lead() {
	log := r.marks()
	r.history.reported(r, log)
	if r.leader.ShouldRecord(log) {
		r.recordEpoch()
	}
	if r.leader.Step(log, &r.env, r.now) {
		r.noteAt = 0
	}
	if proposal := r.leader.Pending(); proposal != nil {
		r.tell(rules.Note{Proposal: proposal})
	}
	r.history.commits(r, r.leader.Committed())
	for id, req := range r.waiting {
		if req != nil && (req.report.End != log.End || r.tick >= req.by) {
			r.waiting[id] = nil
			r.serve(req)
		}
	}
}

// receive takes in a follower's report.
func (r *replica) receive(req *request, wantsRecords bool) {
	if r.leader == nil {
		return
	}
	if _, ok := r.leader.Report(req.from, req.report, r.marks(), r.disk, r.now); ok {
		if wantsRecords {
			req.by, r.waiting[req.from.ID] = r.tick+2, req
		}
		r.lead()
	}
}

func (r *replica) serve(req *request) {
	reply, ok := r.leader.Report(req.from, req.report, r.marks(), r.disk, r.now)
	if !ok {
		return
	}
	var records []record
	if reply.Order.Kind == rules.Copy {
		records = slices.Clone(r.disk.records[reply.End:min(r.disk.end(), reply.End+pick[int64](r.world, 1, 4, 50))])
	}
	to := r.world.broker(req.from.ID).replicas[r.history.index]
	r.stream(r.id, to.id, func() {
		if to.runs == req.runs && to.follower != nil {
			to.obey(reply, records)
		}
	})
}

func (r *replica) follow() {
	if r.follower.ShouldRecord(r.marks()) {
		r.recordEpoch()
	}
	if start, should := r.follower.ShouldTrim(r.marks()); should {
		r.disk.trim(start)
	}
	log, asks := r.marks(), r.tick >= r.askAt
	if !asks && log == r.reported {
		return
	}
	if asks {
		if r.askAt > 0 {
			r.reconnect(r.id, r.state.Leader)
		}
		r.askAt = r.tick + retryTicks
	}
	r.reported = log
	r.history.reported(r, log)
	if r.sabotage == noEpochTruncation {
		log.LastEpoch, log.RecordedEpoch = rules.NoEpoch, log.Position().Epoch
	}
	req := &request{from: r.peer(), runs: r.runs, report: rules.Report{LeaderEpoch: r.state.LeaderEpoch, Marks: log}}
	leader := r.world.broker(r.state.Leader).replicas[r.history.index]
	r.stream(r.id, leader.id, func() { leader.receive(req, asks) })
}

func (r *replica) obey(reply rules.Reply, records []record) {
	d := r.disk
	switch action := r.follower.Receive(reply, r.marks(), d); action.Kind {
	case rules.Ignore:
		r.seen["a late reply ignored"]++
		return
	case rules.Append:
		d.records = append(d.records, records...)
		r.history.follows(r, min(reply.Committed, d.end()))
	case rules.Truncate:
		r.seen["a log truncated"]++
		r.history.truncates(r, action.Offset)
		d.truncate(action.Offset)
	case rules.Restart:
		r.seen["a log started over"]++
		r.history.truncates(r, action.Offset)
		d.restart(action.Offset)
	}
	r.askAt = 0
	r.follow()
}
