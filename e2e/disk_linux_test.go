//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"

	"github.com/weir-mq/weir/bench/launch"
)

// smallDisk mounts a new ext4 image until the test ends. If it cannot, it says so and returns no folder.
func smallDisk(t *testing.T, bytes int64) (dir, image string) {
	t.Helper()
	dir, image = t.TempDir(), filepath.Join(t.TempDir(), "image")
	check(t, errors.Join(os.WriteFile(image, nil, 0o600), os.Truncate(image, bytes)))
	for _, step := range [][]string{{"mkfs.ext4", "-q", "-m0", "-b4096", image}, {"mount", "-o", "loop", image, dir}} {
		if output, err := command(t, step[0], step[1:]...).CombinedOutput(); err != nil {
			_, _ = os.Stderr.WriteString("NOT RUN: " + t.Name() + " needs root and a loop device: " + step[0] + ": " + err.Error() + ": " + string(output) + "\n")
			return "", ""
		}
	}
	t.Cleanup(func() { // this frees the loop device too
		if output, err := exec.Command("umount", dir).CombinedOutput(); err != nil {
			t.Errorf("umount: %v: %s", err, output)
		}
	})
	return dir, image
}

func weirOn(t *testing.T, dir string, flags ...string) *launch.Broker {
	t.Helper()
	b := newWeir(t, released, append(flags, set("log.journal.bytes", 1<<20))...)
	b.Argv[slices.Index(b.Argv, b.DataDir)], b.DataDir = filepath.Join(dir, "data"), filepath.Join(dir, "data")
	check(t, b.Start(t.Context()))
	return b
}

// takeTheRest is another program, which fills the disk to its last block.
func takeTheRest(t *testing.T, dir string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(dir, "other"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(t, err)
	for range 2 { // a sync gives back what was held for the writes before it
		for err = nil; err == nil; {
			_, err = file.Write(make([]byte, 4096))
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}
		check(t, file.Sync())
	}
	check(t, file.Close())
}

// fillUp writes what checkFilled reads until the disk is full, and returns how many records that was.
func fillUp(t *testing.T, b *launch.Broker, topic string) (count int) {
	t.Helper()
	for ; ; count += 1000 {
		if _, err := produceOnce(t, b, topic, kgo.AllISRAcks(), patience, filledBatch(count, 1000)); err != nil {
			if !errors.Is(err, kerr.KafkaStorageError) || !kerr.IsRetriable(err) {
				t.Fatalf("a full disk refuses with %v", err)
			}
			return count
		}
	}
}

func TestFullDiskServesStartsAndIsFreed(t *testing.T) {
	t.Parallel()
	dir, _ := smallDisk(t, 48<<20)
	if dir == "" {
		return
	}
	b := weirOn(t, dir, set("log.retention.check.interval.ms", 50))
	admin := kadm.NewClient(connect(t, b))
	for topic, free := range map[string]func(topic string){
		"deleted": func(topic string) {
			_, err := admin.DeleteTopic(bounded(t), topic)
			check(t, err)
		},
		"trimmed": func(topic string) { alterTopic(t, b, topic, "retention.ms", "1") },
	} {
		createTopic(t, b, topic, 1, "segment.bytes", "4194304")
		createTopic(t, b, topic+"-next", 1)
		count := fillUp(t, b, topic)
		if count < 5000 {
			t.Fatalf("only %d records fit", count)
		}
		for _, end := range []func(){func() { check(t, b.Stop()) }, b.Kill} {
			takeTheRest(t, dir)
			checkFilled(t, b, topic, count)
			end()
			takeTheRest(t, dir)
			check(t, b.Start(t.Context()))
			if more := fillUp(t, b, topic); more > 0 {
				t.Fatalf("a full disk has taken %d records", more)
			}
		}
		checkFilled(t, b, topic, count)

		// The producer needs nothing but its retries.
		takeTheRest(t, dir)
		produced := make(chan error, 1)
		connect(t, b).Produce(bounded(t), &kgo.Record{Topic: topic + "-next", Value: numbered(0, 1<<10)}, func(_ *kgo.Record, err error) { produced <- err })
		free(topic)
		check(t, <-produced)
		checkFilled(t, b, topic+"-next", 1)
		check(t, os.Remove(filepath.Join(dir, "other")))
	}
}

// cachedPages counts the pages of a file that are in the page cache.
func cachedPages(t *testing.T, path string) (cached int) {
	t.Helper()
	file, err := os.Open(path)
	check(t, err)
	info, err := file.Stat()
	check(t, err)
	region, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	check(t, err)
	pages := make([]byte, (len(region)+os.Getpagesize()-1)/os.Getpagesize())
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&region[0])), uintptr(len(region)), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		t.Fatal(errno)
	}
	check(t, errors.Join(unix.Munmap(region), file.Close()))
	for _, page := range pages {
		cached += int(page & 1)
	}
	return cached
}

// The bit is flipped in the image, under the file system, where no reader of the cache can see it.
func TestScrubReadsTheDiskAndLeavesTheCacheAlone(t *testing.T) {
	t.Parallel()
	dir, image := smallDisk(t, 48<<20)
	if dir == "" {
		return
	}
	b := weirOn(t, dir, set("log.scrub.interval.ms", 100), set("log.journal.max.append.bytes", 0))
	for i, topic := range []string{"cached", "cold"} {
		createTopic(t, b, topic, 1)
		_, err := produceOnce(t, b, topic, kgo.AllISRAcks(), patience, filledBatch(1000*i, 1000))
		check(t, err)
		path := segmentFiles(t, b, topic, ".log")[0]
		if topic == "cold" {
			file, err := os.Open(path)
			check(t, err)
			check(t, errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close()))
		}
		before := cachedPages(t, path)
		stored, err := os.ReadFile(image)
		check(t, err)
		flipBit(t, image, bytes.Index(stored, numbered(1000*i+777, 100)))
		eventually(t, "the scrub has found it", func() bool { return logged(b, "first_offset=0 last_offset=999 file="+path) })
		if after := cachedPages(t, path); after > before || topic == "cold" && after > 0 {
			t.Errorf("%s had %d pages in the cache, and has %d", topic, before, after)
		}
	}
}

// A limit on the size of its files makes the kernel fail the leader's next write to any.
func TestLeaderWhoseWriteFailsAcknowledgesNothingAndGivesWay(t *testing.T) {
	t.Parallel()
	c := startClusterOf(t, released)
	victim := c.Brokers[1]
	c.create("t", []*launch.Broker{victim})
	c.await("t", launch.InSync)
	_, err := produceOnce(t, victim, "t", kgo.AllISRAcks(), patience, filledBatch(0, 1000))
	check(t, err)
	check(t, unix.Prlimit(victim.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1_000_000, Max: 1_000_000}, nil))
	if offset, err := produceOnce(t, victim, "t", kgo.LeaderAck(), patience, oneRecord(nil)); err == nil {
		t.Fatalf("a write that has failed is acknowledged at offset %d", offset)
	}
	eventually(t, "another broker leads", func() bool { return outOfSync(victim)(c.describe("t")[0]) })
	eventually(t, "the cause is logged", func() bool { return logged(victim, "file too large") })
	victim.Kill()
	c.start(victim)
	c.await("t", launch.InSync)
	checkFilled(t, victim, "t", 1000)
}
