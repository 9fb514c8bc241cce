// Package rules is what a partition's leader and followers decide, with no sockets, files or
// clock inside: the caller passes in what it sees and the time, and carries out the answer.
// A seeded simulation drives it together with the controller's rules. docs/replication.md
// explains the protocol.
//
// It keeps these invariants, none of which rests on time:
//
//   - Two logs that have a batch of the same leader epoch at the same offset agree up to it.
//   - A replica counts toward a commit only with what is durable on it, and only once it
//     vouches for the leader's epoch. So of two replicas, the one with the higher [Position]
//     has every record that the other helped to commit.
//   - While a change that the leader proposed is unanswered, a commit satisfies both the
//     state before it and the state after.
package rules
