// Package machine runs state machines over the partitions of a compacted internal topic. The
// group and transaction coordinators, and the store of share groups, are built on it.
//
// Each partition that this broker leads is a shard, with a [State] of its own. A handler runs
// alone on its shard, as one [Step]: it reads the state, writes records, and returns a reply.
//
//   - The state that matters changes only in Apply, which serves live traffic and loading alike.
//   - A step's records are applied as they are written, and are appended as one batch unless
//     it says where they may be cut.
//   - No reply and no effect leaves before all that the step saw or wrote has committed. That
//     goes for reads and refusals too.
//   - A step that writes nothing may see a state that another leader has since changed, unless
//     it calls [Step.Confirm].
//   - After a failed write the state is dropped, and loaded again from the log.
//
// The shard's lock is held during a step, but not while its commit is awaited, so steps share syncs.
// A short step can run on an event loop, by [Start].
package machine
