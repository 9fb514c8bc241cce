//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
)

const kafkaLibs, mirrorLibs = "../.cache/kafka", "../.cache/mirror"

var (
	binDir string

	// raced stops at the first data race. Most tests use it.
	raced = compiled("weir-race", "-race")
	// released is what users run, for tests of memory and of bulk.
	released = compiled("weir")
)

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "weir-e2e-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	defer stopSharedZooKeeper()
	if err := os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0"); err != nil {
		panic(err)
	}
	m.Run()
}

// build gives the path of a build of weir.
type build func(*testing.T) string

// compiled builds on first use.
func compiled(name string, flags ...string) build {
	compile := sync.OnceValue(func() error { return launch.Build(filepath.Join(binDir, name), flags...) })
	return func(t *testing.T) string {
		t.Helper()
		check(t, compile())
		return filepath.Join(binDir, name)
	}
}

// patience is how long any one step may take before it counts as hung.
var patience = testsize.Pick(2*time.Minute, 15*time.Minute)

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for ctx := bounded(t); !condition(); {
		select {
		case <-ctx.Done():
			t.Fatalf("gave up waiting until %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// newWeir prepares a broker. If it is running when the test ends, it must stop cleanly.
func newWeir(t *testing.T, weir build, flags ...string) *launch.Broker {
	t.Helper()
	b, err := launch.Weir(weir(t), t.TempDir(), flags...)
	check(t, err)
	t.Cleanup(func() {
		if err := b.Stop(); err != nil {
			t.Error(err)
		} else if t.Failed() {
			t.Logf("the broker printed:\n%s", b.Output())
		}
	})
	return b
}

// logged searches all that a broker has printed. Its Output is only the end of that.
func logged(b *launch.Broker, texts ...string) bool {
	log := b.Log()
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(log, text) })
}

func startWeir(t *testing.T, weir build, flags ...string) *launch.Broker {
	t.Helper()
	b := newWeir(t, weir, flags...)
	check(t, b.Start(t.Context()))
	return b
}

func set(key string, value any) string { return fmt.Sprintf("--set=%s=%v", key, value) }

// promptGroups keep members from waiting on the broker's timers.
var promptGroups = []string{set("group.initial.rebalance.delay.ms", 0), set("group.consumer.heartbeat.interval.ms", 200)}

func wantRefusal(t *testing.T, b *launch.Broker, message string) {
	t.Helper()
	if err := b.Start(t.Context()); err == nil || !strings.Contains(err.Error(), message) {
		t.Fatalf("%v got %v, want a refusal that says %q", b.Argv, err, message)
	}
}

func residentBytes(b *launch.Broker) (int64, error) {
	memory, err := (&process.Process{Pid: int32(b.PID())}).MemoryInfo()
	if err != nil {
		return 0, err
	}
	return int64(memory.RSS), nil
}

func freeAddr(t *testing.T) string {
	t.Helper()
	addr, err := launch.FreeAddr()
	check(t, err)
	return addr
}
