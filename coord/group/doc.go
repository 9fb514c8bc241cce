// Package group is the group coordinator: the classic protocol, the consumer protocol of KIP-848,
// the members of share groups (KIP-932), and committed offsets. It is a state machine over
// __consumer_offsets, run by package machine, so a shard's lock is the only lock and no reply leaves
// before what it saw has committed.
//
//   - Offsets, consumer-protocol groups and share groups change only through records.
//   - A classic group changes in memory, and is recorded whole whenever it settles. A new
//     coordinator takes it up from there.
//   - Each record stands for its key alone, so a compacted log loads to the same state.
//   - In a consumer-protocol group no partition is given to a member while another may hold it.
//   - A share group has no offsets here, never changes protocol and never expires. Package share
//     has its delivery state, which is deleted before the group is.
//   - An offset belongs to a topic's id, and is never served for a later topic of the same name.
//
// The byte slices of a request are copied before they are kept. Those that are kept never change,
// so replies share them.
package group
