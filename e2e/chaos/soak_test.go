//go:build e2e && linux

package chaos

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"strconv"
	"testing"
	"time"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/internal/zktest"
)

var soakFor = flag.Duration("soak", testsize.Pick(10*time.Second, 30*time.Minute), "how long the soak goes on")

// soakSettings make what clients leave behind expire soon, so that all has its steady size early.
func soakSettings(id int, zooKeeper string) map[string]string {
	return map[string]string{
		"broker.id":                       strconv.Itoa(id),
		"zookeeper.connect":               zooKeeper + chroot,
		"log.journal.bytes":               "1048576",
		"log.retention.check.interval.ms": "200",
		"log.cleaner.backoff.ms":          "200",
		"log.scrub.interval.ms":           "5000",
		"log.roll.ms":                     "1000",
		"log.cleaner.delete.retention.ms": "1000",

		"producer.id.expiration.ms":                                  "2000",
		"transactional.id.expiration.ms":                             "2000",
		"transaction.remove.expired.transaction.cleanup.interval.ms": "500",
		"transaction.state.log.num.partitions":                       "2",

		"offsets.retention.minutes":           "1",
		"offsets.retention.check.interval.ms": "500",
		"offsets.topic.num.partitions":        "2",
		"group.initial.rebalance.delay.ms":    "0",
	}
}

// A gauge is something that must stay flat, but for some slack.
type gauge struct {
	name    string
	slack   int64
	read    func() (int64, error)
	samples []int64
}

// The brokers run in this process, since goroutines and live memory cannot be seen from outside.
// No client is left when a sample is taken.
func TestSoakStaysFlat(t *testing.T) {
	dir := t.TempDir()
	seeds := startInProcess(t, dir)
	must(t, createLasting(t.Context(), seeds))
	gauges := []*gauge{
		{name: "live memory", slack: 1 << 20, read: liveMemory},
		{name: "resident memory", slack: 32 << 20, read: residentMemory},
		{name: "descriptors", slack: 8, read: func() (int64, error) {
			open, err := os.ReadDir("/proc/self/fd")
			return int64(len(open)), err
		}},
		// Only those of files: the others come with threads, which a short soak has not all made.
		{name: "maps", slack: 8, read: func() (int64, error) {
			text, err := os.ReadFile("/proc/self/maps")
			return int64(bytes.Count(text, []byte(" /"))), err
		}},
		{name: "goroutines", slack: 8, read: func() (int64, error) { return int64(runtime.NumGoroutine()), nil }},
		{name: "files", slack: 60, read: func() (int64, error) { return countFiles(dir), nil }},
	}

	// There are at most 500 samples, so that they take little memory themselves. A whole visit comes before each.
	visits, interval := 0, *soakFor/500
	pace := time.Tick(min(interval, 500*time.Millisecond) + 200*time.Millisecond) // leaves the machine to other trials
	for began := time.Now(); time.Since(began) < *soakFor || len(gauges[0].samples) < LeastSamples; {
		for next, more := time.Now().Add(interval), true; more; more = time.Now().Before(next) {
			<-pace
			ctx, cancel := context.WithTimeout(t.Context(), *patience)
			err := errIDExpired
			for ; errors.Is(err, errIDExpired); visits++ {
				err = visit(ctx, seeds, visits)
			}
			cancel()
			must(t, err)
		}
		for _, g := range gauges {
			value, err := g.read()
			must(t, err)
			g.samples = append(g.samples, value)
		}
	}
	must(t, await(t.Context(), "retention has acted", func(ctx context.Context) error { return checkExpired(ctx, seeds) }))

	t.Logf("%d visits, %d samples", visits, len(gauges[0].samples))
	for _, g := range gauges {
		early, late, err := Growth(g.samples, g.slack)
		if t.Logf("%s: %d early, %d late", g.name, early, late); err != nil {
			t.Errorf("%s %v: %v", g.name, err, g.samples)
		}
	}
	if t.Failed() || *keep {
		heap, err := os.CreateTemp("", "weir-soak-heap-") //nolint:usetesting // it outlives the test
		must(t, err)
		must(t, errors.Join(pprof.WriteHeapProfile(heap), heap.Close()))
		t.Logf("the heap's profile is in %s", heap.Name())
		must(t, pprof.Lookup("goroutine").WriteTo(t.Output(), 1))
	}
}

// startInProcess runs three brokers that share a ZooKeeper, and returns their addresses.
func startInProcess(t *testing.T, dir string) (addrs []string) {
	keeper, err := zktest.Start(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, keeper.Kill()) })
	for id := 1; id <= 3; id++ {
		b, err := broker.Start(broker.Config{
			DataDir: filepath.Join(dir, strconv.Itoa(id)), Listen: "127.0.0.1:0", Settings: soakSettings(id, keeper.Addr()),
			Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		})
		must(t, err)
		t.Cleanup(func() { must(t, b.Close()) })
		addrs = append(addrs, b.Addr())
	}
	return addrs
}

func liveMemory() (int64, error) {
	runtime.GC()
	runtime.GC() // the second empties the pools
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return int64(live[0].Value.Uint64()), nil
}

func residentMemory() (int64, error) {
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var size, resident int64
	_, err = fmt.Sscan(string(text), &size, &resident)
	return resident * int64(os.Getpagesize()), err
}

// countFiles passes over what is deleted while it counts.
func countFiles(dir string) (count int64) {
	_ = filepath.WalkDir(dir, func(string, fs.DirEntry, error) error { count++; return nil }) // only its function could fail it
	return count
}
