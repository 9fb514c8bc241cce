package rules

import "cmp"

// Marks describe a replica's log. Each offset is one past the records that it covers.
type Marks struct {
	Start, Durable, End int64
	// LastEpoch is the leader epoch of the last batch.
	LastEpoch int32
	// RecordedEpoch is the highest leader epoch that the replica has recorded on disk, or
	// had a batch of before a truncation.
	RecordedEpoch int32
	// Purged is the offset below which compaction has dropped a tombstone or a marker. It
	// changes whenever one is dropped, and a copy takes it over when it starts.
	Purged int64
}

// misses says whether the log may keep records whose tombstone or marker it can no longer get
// from a leader that has purged up to the given offset. It does not if it has been copied from
// the start since that purge.
func (m Marks) misses(purged int64) bool { return m.End < purged && m.Purged != purged }

// Epochs looks leader epochs up in a log.
type Epochs interface {
	// EpochEnd returns the log's highest epoch that is not above the given one, or NoEpoch,
	// and the offset where the next one starts or the log ends.
	EpochEnd(epoch int32) (found int32, end int64)
}

// vouches says whether a log that agrees with the leader's durably shows that it has all
// that the leader had when its epoch started. A durable batch of the epoch shows that too,
// but a log that has started over can be durable beyond the epoch's start without one.
func (m Marks) vouches(epoch int32, epochStart int64) bool {
	hasBatch := m.LastEpoch == epoch && (m.Durable == m.End || m.Durable > max(epochStart, m.Start))
	return hasBatch || m.RecordedEpoch == epoch || epochStart == 0 && m.Durable == 0
}

// ShouldRecord says whether a replica whose log agrees with the leader's should now sync it
// and record the leader's epoch.
func (m Marks) ShouldRecord(epoch int32, epochStart int64) bool {
	return m.End > 0 && m.End >= epochStart && max(m.RecordedEpoch, m.LastEpoch) < epoch
}

// A Position ranks a replica in an election.
type Position struct {
	Epoch int32 `json:"epoch"`
	End   int64 `json:"end"`
}

// Unusable is the position of a replica whose log cannot be opened.
var Unusable = Position{NoEpoch, -1}

// MayVote says whether the replica may cast a ballot now. Until its log is durable it may not:
// it could win on records that a power cut then takes, and be trusted with what is left.
func (m Marks) MayVote() bool { return m.Durable == m.End }

// Position returns the replica's rank.
func (m Marks) Position() Position { return Position{max(m.RecordedEpoch, m.LastEpoch), m.End} }

// Compare orders positions from worst to best.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Epoch, other.Epoch), cmp.Compare(p.End, other.End))
}

// A Ballot is a replica's position once it knows that a partition has no leader. From then
// on it follows no earlier leader, and a restart does not undo that: a broker takes no role
// before it has metadata newer than its registration.
type Ballot struct {
	LeaderEpoch int32    `json:"leader_epoch"`
	Position    Position `json:"position"`
}
