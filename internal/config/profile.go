package config

import "strings"

// A profile is a named set of ordinary settings that explicit ones override.
// Profiles trade throughput against latency, and never touch durability.
type profile struct {
	setting, name string // the profile applies when setting has the value name
	values        Values
}

const (
	diskProfile = "disk.profile"
	netProfile  = "net.profile"
)

// docs/tuning.md has the reason for each value. The defaults are those of ssd and lan.
var profiles = []profile{
	{diskProfile, "nvme", Values{"num.io.threads": "64", "log.journal.max.append.bytes": "65536", "log.preallocate.bytes": "67108864", "log.writeback.bytes": "4194304"}},
	{diskProfile, "ssd", Values{}},
	{diskProfile, "hdd", Values{
		"num.io.threads": "4", "log.journal.max.append.bytes": "1048576", "log.sync.window.ms": "10",
		"log.preallocate.bytes": "134217728", "log.writeback.bytes": "33554432", "log.read.ahead.bytes": "8388608",
	}},
	{diskProfile, "cloud", Values{
		"num.io.threads": "16", "log.journal.max.append.bytes": "131072", "log.sync.window.ms": "2",
		"log.writeback.bytes": "262144", "log.read.ahead.bytes": "4194304",
	}},
	{netProfile, "lan", Values{}},
	{netProfile, "wan", Values{"socket.congestion.control": "", "socket.send.buffer.bytes": "16777216", "socket.receive.buffer.bytes": "16777216"}},
	{netProfile, "low-latency", Values{"socket.coalesce.us": "0", "socket.send.buffer.bytes": "131072", "socket.receive.buffer.bytes": "131072"}},
}

func profileRule(setting string) rule {
	var names []string
	for _, p := range profiles {
		if p.setting == setting {
			names = append(names, p.name)
		}
	}
	return oneOf(names...)
}

// profilesIn returns the profiles that the values choose.
func profilesIn(values Values) []profile {
	var chosen []profile
	for _, p := range profiles {
		if strings.TrimSpace(values[p.setting]) == p.name {
			chosen = append(chosen, p)
		}
	}
	return chosen
}
