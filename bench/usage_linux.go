package bench

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// processCPUSeconds reads the process's CPU clock, which counts nanoseconds where /proc counts ticks of 10 ms.
func processCPUSeconds(pid int) (float64, error) {
	const schedulerClock = 2 // the id is the one that clock_getcpuclockid makes
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &t)
	return time.Duration(t.Nano()).Seconds(), err
}

func processMemoryBytes(pid int) (int64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, err
	}
	var mapped, resident, ofFiles int64
	_, err = fmt.Sscan(string(statm), &mapped, &resident, &ofFiles)
	return (resident - ofFiles) * int64(os.Getpagesize()), err
}
