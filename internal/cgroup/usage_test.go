package cgroup

import (
	"fmt"
	"testing"
	"testing/fstest"
)

func TestSupplies(t *testing.T) {
	machine := map[string]string{
		"proc/self/status": "Name:\tweir\nCpus_allowed:\t1,00000006\nCpus_allowed_list:\t1-2,32\n",
		"proc/self/stat":   "7 (a) b) S 1 7 7 0 -1 4194560 9 9 9 9 30 4 900 900 20 0\n",
		"proc/stat": "cpu  9000 9000 9000 9000 9000 9000 9000 9000 0 0\ncpu0 5000 0 0 0 0 0 0 0 0 0\n" +
			"cpu1 1 2 4 7000 8 16 32 64 1 2\ncpu32 100 0 0 7000 0 0 0 0 0 0\nintr 1 2 3\nctxt 5\n",
	}
	const uncapped = "2 cores: 2.27s, 8 cores: 340ms, "
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"no cgroups":    {nil, uncapped},
		"no mask":       {map[string]string{"proc/self/status": ""}, ""},
		"no /proc/stat": {map[string]string{"proc/stat": ""}, ""},
		"version 2": {map[string]string{
			"proc/self/cgroup": "0::/a/b\n", "proc/self/mountinfo": "30 25 0:26 / /cg rw - cgroup2 cgroup2 rw\n",
			"cg/cpu.max": "max 100000\n", "cg/a/cpu.max": "250000 100000\n", "cg/a/b/cpu.max": "50000 100000\n",
			"cg/a/cpu.stat": "usage_usec 9000\nuser_usec 1\n", "cg/a/b/cpu.stat": "usage_usec 7\n",
		}, uncapped + "2.5 cores: 9ms, 0.5 cores: 7µs, "},
		"version 1": {map[string]string{
			"proc/self/cgroup": "2:cpu,cpuacct:/\n", "proc/self/mountinfo": "31 30 0:27 / /cg ro - cgroup cgroup rw,cpu,cpuacct\n",
			"cg/cpu.cfs_quota_us": "150000\n", "cg/cpu.cfs_period_us": "100000\n", "cg/cpuacct.usage": "6\n", "cg/cpu.stat": "nr_periods 5\n",
		}, uncapped + "1.5 cores: 6ns, "},
	} {
		root, got := fstest.MapFS{}, ""
		for _, files := range []map[string]string{machine, c.files} {
			for file, text := range files {
				root[file] = &fstest.MapFile{Data: []byte(text)}
			}
		}
		for _, s := range Supplies(root, 8) {
			got += fmt.Sprintf("%v cores: %v, ", s.Cores, s.Used())
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
