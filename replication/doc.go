// Package replication runs the replicas on a broker: it gives each its role, copies records
// from leaders to followers, and tells requests when they can be answered. What to do is
// decided by package rules; this package is the I/O around it.
//
// A [Manager] holds the broker's [Partition] replicas and follows what the controller assigns.
// As a follower, the broker has one fetcher for each leader that it copies from. As a leader,
// it serves each of those with a [Feed]. Requests that have to wait arm a [Watch]; nothing polls.
//
// # Locks
//
// In order: Partition.editMu, Partition.roleMu, fetcher.sendMu, Partition.mu, and then those
// of the log, the fetchers, the outbox and the watches' owners. Event loops take Partition.mu,
// so it is never held across anything that may wait for the disk or the network.
package replication
