package config

import (
	"fmt"
	"runtime"
	"syscall"
)

var cores = runtime.GOMAXPROCS(0)

// Cores is how many the process could use when it started, which follows its affinity, its cgroup and
// the variable GOMAXPROCS. The runtime's own figure will not do, since weir serve raises it.
func Cores() int { return cores }

// Descriptors is how many the process may have open.
func Descriptors() (int, error) {
	var rlimit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &rlimit); err != nil {
		return 0, fmt.Errorf("cannot read the descriptor limit: %w", err)
	}
	return int(min(rlimit.Cur, 1<<30)), nil
}
