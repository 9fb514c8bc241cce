package rules

// A Report is what a follower tells its leader whenever its log has changed.
type Report struct {
	LeaderEpoch int32
	Marks
}

// An OrderKind says what a follower is to do about its log.
type OrderKind int8

// The kinds of Order.
const (
	// Copy says that the log is a prefix of the leader's, so records can follow.
	Copy OrderKind = iota
	// Diverged says that the leader's log has Epoch only up to Offset, and none of the
	// follower's later epochs.
	Diverged
	// StartOver says that the logs have nothing in common, or that the leader has purged what
	// the follower lacks. The leader's log starts at Offset.
	StartOver
)

// An Order is a leader's judgement of a Report.
type Order struct {
	Kind   OrderKind
	Epoch  int32
	Offset int64
}

// judge compares a follower's log with the leader's.
func judge(follower, leader Marks, epochs Epochs) Order {
	startOver := Order{Kind: StartOver, Offset: leader.Start}
	if follower.misses(leader.Purged) {
		return startOver
	}
	if follower.LastEpoch == NoEpoch {
		if follower.End < leader.Start || follower.End > leader.End {
			return startOver
		}
		return Order{}
	}
	switch epoch, end := epochs.EpochEnd(follower.LastEpoch); {
	case epoch == NoEpoch, follower.End < leader.Start:
		return startOver
	case epoch < follower.LastEpoch, end < follower.End:
		return Order{Diverged, epoch, end}
	}
	return Order{}
}

// A Follower is a replica's view of its leader, for one leader epoch.
type Follower struct {
	LeaderEpoch int32
	// Agrees says that the log is known to be a prefix of the leader's.
	Agrees bool
	// EpochStart and LeaderStart are those of the last reply that was taken in.
	EpochStart, LeaderStart int64
}

// A Reply is what a leader sends a follower about one partition, apart from records.
type Reply struct {
	// LeaderEpoch and End repeat the report that is being answered.
	LeaderEpoch int32
	End         int64
	Order       Order

	EpochStart, Start, Committed, Purged int64
}

// An ActionKind says what a follower does with a reply.
type ActionKind int8

// The kinds of Action.
const (
	Ignore   ActionKind = iota // the reply is out of date
	Append                     // its records, if any
	Truncate                   // from Offset on
	Restart                    // the log, empty, at Offset
)

// An Action is a change to a follower's log. The follower then reports again.
type Action struct {
	Kind   ActionKind
	Offset int64
	Purged int64 // for the log to adopt after a Restart
}

// Receive decides what to do with a reply. A truncation goes by leader epoch, never by the
// high watermark, and is repeated until the leader finds that the logs agree.
func (f *Follower) Receive(reply Reply, log Marks, epochs Epochs) Action {
	// A log without batches cannot diverge. That answer is to one that has since started over at the same end.
	if reply.LeaderEpoch != f.LeaderEpoch || reply.End != log.End || reply.Order.Kind == Diverged && log.LastEpoch == NoEpoch {
		return Action{Kind: Ignore}
	}
	// A leader's start only rises, so this was sent before a reply that has been taken in.
	if reply.Start < f.LeaderStart {
		return Action{Kind: Ignore}
	}
	// A log that agrees does so for the whole epoch, and the leader counts on it. An order to
	// take records back is then a late answer to an earlier log that had the same end, unless
	// compaction has overtaken the log. All that it holds was then committed without it.
	if f.Agrees && reply.Order.Kind != Copy && reply.Order.Offset <= log.End && !log.misses(reply.Purged) {
		return Action{Kind: Ignore}
	}
	f.Agrees, f.EpochStart, f.LeaderStart = f.Agrees || reply.Order.Kind == Copy, reply.EpochStart, reply.Start
	switch reply.Order.Kind {
	case StartOver:
		return Action{Restart, reply.Order.Offset, reply.Purged}
	case Diverged:
		// Even a log that has nothing left keeps its start, and so its rank in an election.
		_, end := epochs.EpochEnd(reply.Order.Epoch)
		if end = min(end, reply.Order.Offset); end < log.Start {
			return Action{Restart, reply.Start, reply.Purged}
		}
		return Action{Kind: Truncate, Offset: end}
	default:
		return Action{Kind: Append}
	}
}

// Accepts says whether a batch of the given epoch can be the leader's. A later one is from a
// file that the leader truncated and wrote again while the reply was being sent.
func (f *Follower) Accepts(batchEpoch int32) bool { return batchEpoch <= f.LeaderEpoch }

// ShouldRecord says whether the follower should now sync its log and record the epoch.
func (f *Follower) ShouldRecord(log Marks) bool {
	return f.Agrees && log.ShouldRecord(f.LeaderEpoch, f.EpochStart)
}

// ShouldTrim says whether the follower should now raise its log's start, and how far.
func (f *Follower) ShouldTrim(log Marks) (start int64, should bool) {
	start = min(f.LeaderStart, log.Durable)
	return start, f.Agrees && start > log.Start
}
