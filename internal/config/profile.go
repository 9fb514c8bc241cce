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

// The dearer a sync is, the more is worth writing twice to share one.
var profiles = []profile{
	{diskProfile, "nvme", Values{"log.journal.max.append.bytes": "32768", "num.io.threads": "64"}},
	{diskProfile, "ssd", Values{}},
	{diskProfile, "hdd", Values{"log.journal.max.append.bytes": "1048576", "num.io.threads": "4"}},
	{diskProfile, "cloud", Values{"log.journal.max.append.bytes": "262144", "num.io.threads": "16"}},
	{netProfile, "lan", Values{}},
	{netProfile, "wan", Values{"socket.send.buffer.bytes": "8388608", "socket.receive.buffer.bytes": "8388608"}},
	{netProfile, "low-latency", Values{"socket.send.buffer.bytes": "131072", "socket.receive.buffer.bytes": "131072"}},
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
