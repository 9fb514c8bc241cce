// Package share delivers the records of share groups: it locks them for one member at a time,
// retries those that fail, and writes dead letters. Who the members are is package group's concern.
//
// The rules are those of a window (window.go, offer.go, acknowledge.go, redrive.go), with no I/O and no clock.
// A queue keeps the window of one group in one partition, on that partition's leader. Each group's
// saver copies the windows that have changed to the store, a state machine on the broker that leads
// the group's partition of __share_group_state.
//
//   - Nothing is told before it is stored: not an acknowledgement's success, not a dead letter, and
//     not a delivery. So no failover takes back a verdict, or repeats a delivery count.
//   - A record is finished only after its dead letter has committed.
//   - The store takes saves only from whoever opened a window last, and lets no earlier leader open it.
//
// # Locks
//
// In order: session.mu, Service.mu, queue.reading, queue.mu, and then those of a partition, a line,
// a session's news and a group's saver. Only the first and the third are held across reads of the
// log, so an event loop only ever tries those two.
package share
