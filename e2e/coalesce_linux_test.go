//go:build e2e

package e2e

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestALoopPausesOnlyForACrowd(t *testing.T) {
	t.Parallel()
	const requests = 600
	for _, c := range []struct {
		flag        string
		connections int
		pause       string // as strace shows it, if there is one
	}{
		{"--net-profile=lan", 300, "tv_nsec=150000}"},
		{"--coalesce-us=777", 300, "tv_nsec=777000}"},
		{"--net-profile=low-latency", 300, ""},
		{"--net-profile=lan", 10, ""},
	} {
		b := newWeir(t, released, "--loops=1", c.flag)
		stop := startTraced(t, b, "--seccomp-bpf", "--trace=pselect6")
		var conns []rawConn
		for range c.connections {
			conns = append(conns, dialRaw(t, b.Addr))
		}
		for i := range requests {
			_, err := exchange[*kmsg.ApiVersionsResponse](conns[i%len(conns)], kmsg.NewPtrApiVersionsRequest())
			check(t, err)
		}
		calls := stop()
		if paused := bytes.Contains(calls, []byte("pselect6(")); paused != (c.pause != "") || !bytes.Contains(calls, []byte(c.pause)) {
			t.Errorf("with %s and %d connections, want pauses like %q:\n%.3000s", c.flag, c.connections, c.pause, calls)
		}
	}
}
