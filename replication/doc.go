// Package replication gives each partition on a broker its role, and decides when a record
// is committed.
//
// A [Manager] holds the broker's [Partition] replicas and follows what the controller
// assigns. Requests that have to wait arm a [Watch]; nothing polls.
//
// # Locks
//
// Partition.mu comes before the log's own lock. Event loops take it, so it is never held
// across anything that may wait for the disk or the network.
package replication
