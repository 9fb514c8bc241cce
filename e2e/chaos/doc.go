// Package chaos tries Weir's promises on real processes. docs/safety.md says how to run it.
//
// A trial runs workloads while a seeded schedule injects faults, records all that the clients did and
// saw in a [History], and then demands recovery. [Check] judges the history, and [Growth] the samples of
// a soak. Both are pure functions, and their tests need only Go.
//
// The harness is in test files behind the build tag e2e, and needs Linux and Java. To add a workload or
// a fault, add a row to the table in workloads_test.go or faults_test.go.
package chaos
