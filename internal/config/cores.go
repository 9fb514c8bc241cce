package config

import "runtime"

var cores = runtime.GOMAXPROCS(0)

// Cores is how many the process could use when it started, which follows its affinity, its cgroup and
// the variable GOMAXPROCS. The runtime's own figure will not do, since weir serve raises it.
func Cores() int { return cores }
