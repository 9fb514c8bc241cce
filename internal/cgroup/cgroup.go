// Package cgroup reads the limits that a container or a service manager has put on this process,
// and how much of its CPU time is in use.
//
// Go's runtime reads the limit on CPU too, but keeps it to itself, and rounds it up to at least two.
package cgroup

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Limits are the lowest of the process's cgroup and those above it. Zero means none.
type Limits struct {
	Cores       int64 // the quota of CPU time, rounded up
	MemoryBytes int64
}

// unlimited is where version 1 begins to mean no limit: it shows the highest multiple of the page size.
const unlimited = 1 << 62

// Read looks in the file system at root, under both versions of cgroups. What it cannot read is no limit.
func Read(root fs.FS) (l Limits) {
	for _, dir := range folders(root, "cpu") {
		lower(&l.Cores, int64(math.Ceil(quota(root, dir))))
	}
	for _, dir := range folders(root, "memory") {
		for _, file := range []string{"/memory.max", "/memory.high", "/memory.limit_in_bytes"} {
			lower(&l.MemoryBytes, number(root, dir+file, 0))
		}
	}
	return l
}

// quota returns how many cores' time a cgroup may take, or 0 for any.
func quota(root fs.FS, dir string) float64 {
	most, period := number(root, dir+"/cpu.max", 0), number(root, dir+"/cpu.max", 1)
	if most == 0 {
		most, period = number(root, dir+"/cpu.cfs_quota_us", 0), number(root, dir+"/cpu.cfs_period_us", 0)
	}
	if period == 0 {
		return 0
	}
	return float64(most) / float64(period)
}

func lower(limit *int64, to int64) {
	if to > 0 && (*limit == 0 || to < *limit) {
		*limit = to
	}
}

// number returns a field of a file, or 0 if that is missing or stands for no limit.
func number(root fs.FS, file string, i int) int64 { return field(read(root, file), i) }

func field(text string, i int) int64 {
	fields := strings.Fields(text)
	if i >= len(fields) {
		return 0
	}
	if n, err := strconv.ParseInt(fields[i], 10, 64); err == nil && n > 0 && n < unlimited {
		return n
	}
	return 0
}

func read(root fs.FS, file string) string {
	text, _ := fs.ReadFile(root, strings.TrimPrefix(file, "/")) // most systems lack most of these files
	return string(text)
}

// folders lists the folder of the process's cgroup for a controller, and the visible ones above it.
func folders(root fs.FS, controller string) (dirs []string) {
	group, fileSystem := membership(root, controller)
	for line := range strings.Lines(read(root, "/proc/self/mountinfo")) {
		// ID PARENT DEVICE TOP POINT OPTIONS... - TYPE SOURCE OPTIONS
		before, after, _ := strings.Cut(line, " - ")
		place, kind := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(kind) < 3 || kind[0] != fileSystem || fileSystem == "cgroup" && !lists(kind[2], controller) {
			continue
		}
		// A container's mount may show only the part of the tree that is below its top.
		top, point := strings.ReplaceAll(place[3], `\134`, `\`), place[4]
		below, inside := strings.CutPrefix(group+"/", strings.TrimSuffix(top, "/")+"/")
		if !inside || strings.HasPrefix(below, "../") {
			continue
		}
		dirs = append(dirs, point)
		for name := range strings.FieldsFuncSeq(below, func(r rune) bool { return r == '/' }) {
			point = path.Join(point, name)
			dirs = append(dirs, point)
		}
	}
	return dirs
}

// membership returns the process's cgroup for a controller, and the type of the file system that has it.
func membership(root fs.FS, controller string) (group, fileSystem string) {
	for line := range strings.Lines(read(root, "/proc/self/cgroup")) {
		switch fields := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(fields) < 3:
		case lists(fields[1], controller):
			return fields[2], "cgroup"
		case fields[1] == "":
			group, fileSystem = fields[2], "cgroup2"
		}
	}
	return group, fileSystem
}

func lists(commas, item string) bool { return slices.Contains(strings.Split(commas, ","), item) }
