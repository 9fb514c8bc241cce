// Package simulation has only tests. They run the real leader, follower and controller rules on
// a model of disks, network and time, all drawn from one seed: first under faults, with the
// promises of docs/replication.md checked at every step, then with the faults healed, until the
// cluster has recovered.
//
// A failure prints its seed. This repeats the run, and prints what happened in it:
//
//	go test ./coord/simulation -run 'TestSimulation$' -seed 1234 -v
package simulation
