package cgroup

import (
	"cmp"
	"io/fs"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of the times in /proc.
const tick = 10 * time.Millisecond

// A Supply is CPU time that the process draws on, perhaps with others.
type Supply struct {
	Cores float64
	// Used reads how much has been taken since some time in the past.
	Used func() time.Duration
}

// Supplies returns all that can run out: the machine's cores that the process may run on, the given number
// of them that it keeps to, and each cgroup's quota. A system that has no /proc/stat gives none.
func Supplies(root fs.FS, ownCores int) []Supply {
	_, mask, _ := strings.Cut(read(root, "/proc/self/status"), "Cpus_allowed:\t")
	mask, _, _ = strings.Cut(mask, "\n")
	allowed, ok := new(big.Int).SetString(strings.ReplaceAll(mask, ",", ""), 16)
	if !ok {
		return nil
	}
	cores, _ := machineUse(root, allowed)
	if cores == 0 {
		return nil
	}
	supplies := []Supply{
		{float64(cores), func() time.Duration { _, used := machineUse(root, allowed); return used }},
		{float64(ownCores), func() time.Duration { return ownUse(root) }},
	}
	for _, dir := range folders(root, "cpu") {
		if cores := quota(root, dir); cores > 0 {
			supplies = append(supplies, Supply{cores, func() time.Duration { return groupUse(root, dir) }})
		}
	}
	return supplies
}

// machineUse counts a core that waits for the disk, or that the hypervisor has taken, as used.
func machineUse(root fs.FS, allowed *big.Int) (cores int, used time.Duration) {
	for line := range strings.Lines(read(root, "/proc/stat")) {
		// cpuN USER NICE SYSTEM IDLE IOWAIT IRQ SOFTIRQ STEAL ...
		name, times, _ := strings.Cut(line, " ")
		if n, err := strconv.ParseUint(strings.TrimPrefix(name, "cpu"), 10, 16); err == nil && allowed.Bit(int(n)) == 1 {
			cores, used = cores+1, used+sumTicks(times, 0, 1, 2, 4, 5, 6, 7)
		}
	}
	return cores, used
}

func ownUse(root fs.FS) time.Duration {
	// PID (NAME) and eleven fields come before the user's and the system's time. The name may have anything in it.
	text := read(root, "/proc/self/stat")
	return sumTicks(text[strings.LastIndexByte(text, ')')+1:], 11, 12)
}

// groupUse reads version 1's nanoseconds, or else usage_usec, which comes first in version 2's cpu.stat.
func groupUse(root fs.FS, dir string) time.Duration {
	return time.Duration(cmp.Or(number(root, dir+"/cpuacct.usage", 0), 1000*number(root, dir+"/cpu.stat", 1)))
}

func sumTicks(text string, fields ...int) (sum time.Duration) {
	for _, i := range fields {
		sum += time.Duration(field(text, i)) * tick
	}
	return sum
}
