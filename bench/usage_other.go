//go:build !linux

package bench

import "github.com/shirou/gopsutil/v4/process"

func processCPUSeconds(pid int) (float64, error) {
	times, err := (&process.Process{Pid: int32(pid)}).Times()
	if err != nil {
		return 0, err
	}
	return times.User + times.System, nil
}

func processMemoryBytes(pid int) (int64, error) {
	memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfo()
	if err != nil {
		return 0, err
	}
	return int64(memory.RSS), nil
}
