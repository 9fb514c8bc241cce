//go:build e2e

package e2e

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
)

const (
	tunedTopic = "tuned"
	noChange   = "--fsync=always" // which is the default
)

// Each case runs a load on two brokers, and only the second has the flag. What a setting does in detail
// is tested in its package.
func TestTuningFlagsChangeTheSystemCalls(t *testing.T) {
	t.Parallel()
	idle := func(*testing.T, *launch.Broker) {}
	for _, c := range []struct {
		flag          string
		load          func(*testing.T, *launch.Broker)
		call          string
		least         int // calls that count as many
		without, with bool
	}{
		{"--loops=67", idle, `epoll_create1\(`, 67, false, true},
		{"--send-buffer-bytes=50001", idle, `setsockopt\(.*SO_SNDBUF, \[50001\]`, 2, false, true},
		{"--receive-buffer-bytes=60001", idle, `setsockopt\(.*SO_RCVBUF, \[60001\]`, 2, false, true},
		{"--congestion-control=", idle, `setsockopt\(.*TCP_CONGESTION`, 1, true, false},
		{"--net-profile=low-latency", idle, `setsockopt\(.*SO_SNDBUF, \[131072\]`, 2, false, true},
		{"--preallocate-bytes=0", writeBulk, `fallocate\(.*\.log>, FALLOC_FL_KEEP_SIZE`, 1, true, false},
		{"--writeback-bytes=0", writeBulk, `sync_file_range\(.*\.log>`, 1, true, false},
		{"--read-ahead-bytes=70001", readOld, `fadvise64\(.*\.log>, \d+, 70001, POSIX_FADV_WILLNEED`, 1, false, true},
		{"--disk-profile=hdd", readOld, `fadvise64\(.*\.log>.*POSIX_FADV_WILLNEED`, 1, false, true},
		{"--journal-max-append-bytes=0", writeSingly, `fdatasync\(.*\.log>`, singleWrites, false, true},
	} {
		t.Run(c.flag, func(t *testing.T) {
			for flag, want := range map[string]bool{noChange: c.without, c.flag: c.with} {
				b := newWeir(t, released, flag, "--set=log.checkpoint.bytes=2097152")
				name, _, _ := strings.Cut(c.call, `\(`)
				stop := startTraced(t, b, "--seccomp-bpf", "--trace="+name)
				c.load(t, b)
				calls := stop()
				if n := len(regexp.MustCompile(c.call).FindAll(calls, -1)); n >= c.least != want {
					t.Errorf("with %s there are %d calls like %s:\n%.3000s", flag, n, c.call, calls)
				}
			}
		})
	}
}

func TestServeKeepsAProcessorSpare(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{noChange: "gomaxprocs=4 ", "--loops=9": "gomaxprocs=10 "} {
		b := newWeir(t, released, flag)
		b.Argv = append([]string{"env", "GOMAXPROCS=3", "GODEBUG=schedtrace=100"}, b.Argv...)
		check(t, b.Start(bounded(t)))
		eventually(t, "the scheduler's trace has "+want, func() bool { return logged(b, want) })
	}
}

func TestSyncWindowFlagSpacesTheSyncs(t *testing.T) {
	t.Parallel()
	const window = 100 * time.Millisecond
	b := startWeir(t, released, "--sync-window-ms=100")
	start := time.Now()
	writeSingly(t, b)
	if took := time.Since(start); took < (singleWrites-1)*window {
		t.Errorf("%d writes, each with a sync of its own, took only %v", singleWrites, took)
	}
}

func TestSyncWorkersFlagBoundsTheSyncsAtATime(t *testing.T) {
	t.Parallel()
	const partitions = 6
	for workers, want := range map[string]int{"2": 2, "3": 3} {
		b := newWeir(t, released, "--sync-workers", workers, "--journal-max-append-bytes=0")
		stop := startTraced(t, b, "--seccomp-bpf", "--trace=fdatasync", "--inject=fdatasync:delay_enter=100ms")
		createTopic(t, b, tunedTopic, partitions)
		var records []*kgo.Record
		for i := range int32(partitions) {
			records = append(records, &kgo.Record{Topic: tunedTopic, Partition: i})
		}
		client, most := connect(t, b), 0
		for range 2 { // the first time also makes folders
			check(t, client.ProduceSync(bounded(t), records...).FirstErr())
		}
		syncing := map[string]bool{} // by thread
		for line := range bytes.Lines(stop()) {
			thread, call, _ := strings.Cut(string(line), " ")
			delete(syncing, thread)
			if strings.Contains(call, ".log>") {
				most = max(most, len(syncing)+1)
				if strings.Contains(call, "<unfinished") {
					syncing[thread] = true
				}
			}
		}
		if most != want {
			t.Errorf("%s workers synced %d segments at a time", workers, most)
		}
	}
}

const singleWrites = 12

func writeSingly(t *testing.T, b *launch.Broker) {
	createTopic(t, b, tunedTopic, 1)
	client := connect(t, b, kgo.ProducerLinger(0))
	for range singleWrites {
		check(t, client.ProduceSync(bounded(t), &kgo.Record{Topic: tunedTopic}).FirstErr())
	}
}

func writeBulk(t *testing.T, b *launch.Broker) {
	createTopic(t, b, tunedTopic, 1, "fsync", "interval", "segment.bytes", "8388608")
	writeFilling(t, b, tunedTopic, 12<<10)
}

// readOld reads a segment that has been sealed.
func readOld(t *testing.T, b *launch.Broker) {
	writeBulk(t, b)
	checkFilled(t, b, tunedTopic, 12<<10)
}
