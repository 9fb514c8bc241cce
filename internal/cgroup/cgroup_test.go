package cgroup

import (
	"testing"
	"testing/fstest"
)

func TestRead(t *testing.T) {
	const (
		groups, mounts = "proc/self/cgroup", "proc/self/mountinfo"
		fs             = "sys/fs/cgroup/"
		unified        = "25 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
	)
	split := func(top string) string {
		return "31 30 0:27 " + top + " /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n" +
			"32 30 0:28 " + top + " /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n" +
			"33 30 0:29 / /sys/fs/cgroup/unified ro - cgroup2 cgroup2 rw\n"
	}
	for name, c := range map[string]struct {
		files map[string]string
		want  Limits
	}{
		"no cgroups": {},
		"no limits":  {map[string]string{groups: "0::/\n", mounts: unified, fs + "cpu.max": "max 100000\n", fs + "memory.max": "max\n"}, Limits{}},
		"a container": {
			map[string]string{groups: "0::/\n", mounts: unified, fs + "cpu.max": "50000 100000\n", fs + "memory.max": "268435456\n"},
			Limits{1, 256 << 20},
		},
		"a service in a slice": {map[string]string{
			groups: "0::/a.slice/weir.service\n", mounts: unified,
			fs + "a.slice/cpu.max": "250000 100000\n", fs + "a.slice/memory.max": "3000\n", fs + "b.slice/memory.max": "1\n",
			fs + "a.slice/weir.service/cpu.max": "800000 100000\n", fs + "a.slice/weir.service/memory.high": "2000\n",
		}, Limits{3, 2000}},
		"outside its namespace": {map[string]string{groups: "0::/../other\n", mounts: unified, fs + "memory.max": "1\n"}, Limits{}},
		"a container of version 1": {map[string]string{
			groups: "0::/\n5:cpuset:/\n4:memory:/docker/c\n2:cpu,cpuacct:/docker/c\n", mounts: split("/docker/c"),
			fs + "cpu,cpuacct/cpu.cfs_quota_us": "200000\n", fs + "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
			fs + "memory/memory.limit_in_bytes": "4096\n",
		}, Limits{2, 4096}},
		"no limits of version 1": {map[string]string{
			groups: "4:memory:/\n2:cpu,cpuacct:/\n", mounts: split("/"),
			fs + "cpu,cpuacct/cpu.cfs_quota_us": "-1\n", fs + "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
			fs + "memory/memory.limit_in_bytes": "9223372036854771712\n",
		}, Limits{}},
		"another's mount": {map[string]string{groups: "4:memory:/docker/cd\n", mounts: split("/docker/c"), fs + "memory/memory.limit_in_bytes": "1\n"}, Limits{}},
		"garbage":         {map[string]string{groups: "?\n0::/\n", mounts: "? - \n" + unified, fs + "cpu.max": "5\n", fs + "memory.max": ""}, Limits{}},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := Read(root); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
