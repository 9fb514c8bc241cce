//go:build e2e

package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
)

// releasing keeps two tests from compiling the release tool at once.
var releasing sync.Mutex

// makeRelease returns the folder of the results. With quick, it has only this machine's, from what Go has compiled already.
func makeRelease(t *testing.T, version string, quick bool) string {
	t.Helper()
	released(t) // or both would compile the same packages at once
	releasing.Lock()
	defer releasing.Unlock()
	dist := t.TempDir()
	args := "ARGS=-version " + version + " -out " + dist
	if quick {
		args += " -trimpath=false -platforms " + runtime.GOOS + "/" + runtime.GOARCH
	}
	run(t, slowCommand(t, "make", "-C", "..", "release", args), nil)
	return dist
}

// tryBroker runs a command line that serves, in a folder outside the checkout. It adds a record to those that must be there.
func tryBroker(t *testing.T, dir, version string, earlier int, argv ...string) {
	t.Helper()
	addr := freeAddr(t)
	env := append(launch.Environ(), "WEIR_LISTEN="+addr, "WEIR_CLIENT_BROKERS="+addr, "WEIR_HTTP=127.0.0.1:0")
	weir := func(input string, args ...string) (string, error) {
		cmd := command(t, argv[0], args...)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, env, strings.NewReader(input)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	server := command(t, argv[0], argv[1:]...)
	server.Dir, server.Env = dir, env
	p := startChild(t, server)
	p.await("the broker is healthy", func() bool {
		_, err := weir("", "cluster", "health")
		return err == nil
	})
	for _, step := range [][3]string{
		{"", "version", fmt.Sprintf("weir %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)},
		{"hello\n", "produce greetings", ""},
		{"", "consume greetings -e", strings.Repeat("hello\n", earlier+1)},
	} {
		if got, err := weir(step[0], strings.Fields(step[1])...); err != nil || got != step[2] {
			t.Fatalf("weir %s printed %q, want %q: %v", step[1], got, step[2], err)
		}
	}
	p.stop()
}
