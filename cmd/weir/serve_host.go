package main

import (
	"fmt"
	"net"
	"os"
	"runtime/debug"

	"github.com/weir-mq/weir/internal/cgroup"
	"github.com/weir-mq/weir/internal/config"
)

func thisHost() *config.Host {
	limits := cgroup.Read(os.DirFS("/"))
	return &config.Host{Procs: int64(config.Cores()), Cores: limits.Cores, MemoryBytes: limits.MemoryBytes, OwnIP: ownIP}
}

// ownIP prefers IPv4, which more containers can route. With no network it is loopback.
func ownIP() (string, error) {
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return "", fmt.Errorf("no address to advertise (%w): give one with --advertise", err)
	}
	for _, v4 := range []bool{true, false} {
		for _, addr := range addrs {
			if own, ok := addr.(*net.IPNet); ok && own.IP.IsGlobalUnicast() && (own.IP.To4() != nil) == v4 {
				return own.IP.String(), nil
			}
		}
	}
	return "127.0.0.1", nil
}

// tuneCollector has garbage collected before it fills the cgroup, which also has to hold sockets and dirty pages.
//
// The ballast is heap that is never touched, and so takes no memory. A broker's live heap is often a few
// megabytes, which the collector would otherwise mark again each time that as much had been allocated.
func tuneCollector(host *config.Host) (ballast []byte) {
	const ballastBytes = 16 << 20
	if host.MemoryBytes > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(host.MemoryBytes/3*2 + ballastBytes)
	}
	return make([]byte, ballastBytes)
}
