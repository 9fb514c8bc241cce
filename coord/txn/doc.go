// Package txn is the transaction coordinator. It keeps one [Transaction] for each transactional
// id, in Kafka's record format, on the runtime of package machine.
//
//   - A partition is in the log as part of a transaction before a batch may open it there, so
//     no write is left without a marker.
//   - Markers leave only once the decision has committed. Whoever loads a decision sends them.
//   - An id begins no transaction until every marker of its last one has committed. Requests
//     wait a moment for that, where Kafka would have the client back off.
//
// rules.go decides, with no clock and no I/O. All else in a shard is guarded by the shard's
// lock, which is never held while markers or producer ids are waited for.
package txn
