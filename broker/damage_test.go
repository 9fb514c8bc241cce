package broker_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	oftenScrubbed = "log.scrub.interval.ms=20"
	neverScrubbed = "log.scrub.interval.ms=0"
)

// numberedValues are as long as each other, and so are their batches.
func numberedValues(n int) (values []string) {
	for i := range n {
		values = append(values, fmt.Sprintf("value-%03d", i))
	}
	return values
}

func (tp topic) storeEach(values []string) {
	tp.t.Helper()
	for _, value := range values {
		tp.store(batchOf(value))
	}
}

func firstSegment(dir, topic string) string {
	return filepath.Join(dir, topic+"-0", "00000000000000000000.log")
}

// flipIn flips a bit in place, as a disk would.
func flipIn(t testing.TB, path string, position int) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	var b [1]byte
	_, err = file.ReadAt(b[:], int64(position))
	must(t, err)
	_, err = file.WriteAt([]byte{b[0] ^ 0x10}, int64(position))
	must(t, err)
	must(t, file.Close())
}

// A damageTest is a topic of one partition on three brokers, of which the first leads.
type damageTest struct {
	*cluster
	id     [16]byte
	values []string
}

var numberedBytes = len(batchOf(numberedValues(1)[0]))

func newDamageTest(t *testing.T, quorum string, settings ...string) damageTest {
	c := startCluster(t, 3, settings...)
	return damageTest{c, c.createAssigned("t", [][]int32{{1, 2, 3}}, "commit.quorum="+quorum), numberedValues(30)}
}

func (d damageTest) on(id int32) topic { return topic{d.dial(id), "t", d.id} }

func (d damageTest) stored(id int32) []byte {
	data, _ := os.ReadFile(firstSegment(d.dir(id), "t")) // it is missing while it is copied afresh
	return data
}

func (d damageTest) setAside(id int32) int {
	folders, err := filepath.Glob(filepath.Join(d.dir(id), "stray", "*", "t-0"))
	must(d.t, err)
	return len(folders)
}

// fill stores the values, and returns the bytes that every running broker then has.
func (d damageTest) fill() []byte {
	d.on(1).storeEach(d.values)
	want := d.stored(1)
	d.awaitStored(want)
	return want
}

func (d damageTest) awaitStored(want []byte) {
	d.t.Helper()
	eventually(d.t, "every replica to have the right bytes", func() bool {
		return !slices.ContainsFunc(d.ids(), func(id int32) bool { return !bytes.Equal(d.stored(id), want) })
	})
}

// awaitHealed also checks that only the victim has given anything up, and that the partition serves.
// Victim 0 is none.
func (d damageTest) awaitHealed(victim int32, want []byte) {
	d.t.Helper()
	d.awaitStored(want)
	leader := d.awaitInSync().Topics[0].Partitions[0].Leader
	for _, id := range d.ids() {
		wantEqual(d.t, fmt.Sprint("broker ", id, " has set its log aside"), d.setAside(id) > 0, id == victim)
	}
	d.on(leader).store(batchOf("more"))
	wantEqual(d.t, "values", fmt.Sprint(d.on(leader).values(len(d.values)+1)), fmt.Sprint(append(d.values, "more")))
}

func forBothQuorums(t *testing.T, test func(t *testing.T, quorum string)) {
	for _, quorum := range []string{"isr", "majority"} {
		t.Run(quorum, func(t *testing.T) {
			t.Parallel()
			test(t, quorum)
		})
	}
}

func TestScrubbedReplicaHealsFromAGoodCopy(t *testing.T) {
	forBothQuorums(t, func(t *testing.T, quorum string) {
		for name, victim := range map[string]int32{"leader": 1, "follower": 3} {
			t.Run(name, func(t *testing.T) {
				d := newDamageTest(t, quorum, oftenScrubbed)
				want := d.fill()
				flipIn(t, firstSegment(d.dir(victim), "t"), 7*numberedBytes+70)
				d.awaitHealed(victim, want)
			})
		}
	})
}

func TestLeaderThatSendsDamageGivesWay(t *testing.T) {
	forBothQuorums(t, func(t *testing.T, quorum string) {
		for name, harm := range map[string]func(t *testing.T, path string){
			"value":  func(t *testing.T, path string) { flipIn(t, path, 7*numberedBytes+70) },
			"offset": func(t *testing.T, path string) { flipIn(t, path, 29*numberedBytes+6) },
			"epoch":  func(t *testing.T, path string) { flipIn(t, path, 7*numberedBytes+15) },
			"cut":    func(t *testing.T, path string) { must(t, os.Truncate(path, int64(7*numberedBytes))) },
		} {
			t.Run(name, func(t *testing.T) {
				d := newDamageTest(t, quorum, neverScrubbed)
				d.stop(3)
				want := d.fill()
				harm(t, firstSegment(d.dir(1), "t"))
				d.restart(3)
				d.awaitHealed(1, want)
			})
		}
	})
}

func TestLeaderGivesWayWhenAnEmptiedFollowerMeetsItsDamage(t *testing.T) {
	forBothQuorums(t, func(t *testing.T, quorum string) {
		d := newDamageTest(t, quorum, neverScrubbed)
		want := d.fill()
		d.stop(3)
		must(t, os.RemoveAll(d.dir(3)))
		flipIn(t, firstSegment(d.dir(1), "t"), 7*numberedBytes+70)
		d.restart(3)
		d.awaitHealed(1, want)
	})
}

func TestDamagedLeaderStaysUntilAnotherHasEverything(t *testing.T) {
	c := startCluster(t, 2, oftenScrubbed)
	d := damageTest{c, c.createAssigned("t", [][]int32{{1, 2}}), numberedValues(10)}
	d.on(1).storeEach(d.values[:5])
	healthy := d.stored(1)
	d.stop(2)
	d.on(1).storeEach(d.values[5:])
	flipIn(t, firstSegment(d.dir(1), "t"), 2*numberedBytes+70)
	tp := d.on(1)
	eventually(t, "the damage to be found", func() bool { return tp.fetch(tp.fetchOf(2))[0].ErrorCode == kerr.KafkaStorageError.Code })
	tp.wantFetched(tp.fetchOf(3), fmt.Sprint("0:", d.values[3:]))

	// The other has the damaged records but not the last ones, so between them they have everything.
	want := slices.Concat(healthy, d.stored(1)[len(healthy):])
	d.restart(2)
	d.awaitHealed(1, want)
}

func TestBrokerWithoutItsHistoryComesBackIncompleteAndHeals(t *testing.T) {
	forBothQuorums(t, func(t *testing.T, quorum string) {
		d := newDamageTest(t, quorum)
		lone := d.assignedTopic("u", [][]int32{{1}})
		lone.storeEach(d.values)
		want := d.fill()
		for _, id := range []int32{2, 3, 1} { // the last to stop has the best claim to lead
			d.stop(id)
		}
		flipIn(t, filepath.Join(d.dir(1), "checkpoint"), 30)
		must(t, os.Truncate(firstSegment(d.dir(1), "t"), int64(7*numberedBytes)))
		for _, id := range []int32{1, 2, 3} {
			d.restart(id)
		}
		d.awaitHealed(0, want)
		wantEqual(t, "values of which it has the only copy", fmt.Sprint(lone.on(d.running[1]).values(len(d.values))), fmt.Sprint(d.values))
	})
}

func TestLonePartitionIsReadAroundItsDamage(t *testing.T) {
	dir, values := t.TempDir(), numberedValues(10)
	b := start(t, "log.dirs="+dir, oftenScrubbed)
	tp := newTopic(dial(t, b), 1)
	tp.storeEach(values)
	flipIn(t, firstSegment(dir, tp.name), 4*numberedBytes+70)
	eventually(t, "the damage to be found", func() bool { return tp.fetch(tp.fetchOf(4))[0].ErrorCode != 0 })
	tp.store(batchOf("more"))
	for range 2 {
		tp.wantFetched(tp.fetchOf(0), fmt.Sprint("0:", values[:4]))
		tp.wantFetched(tp.fetchOf(4), "0:CORRUPT_MESSAGE")
		tp.wantFetched(tp.fetchOf(5), fmt.Sprint("0:", values[5:]))
		tp.wantFetched(tp.fetchOf(10), "0:[more]")
		must(t, b.Close())
		b = start(t, "log.dirs="+dir, neverScrubbed)
		tp = tp.on(b)
	}
}

func TestLonePartitionThatRecoveryFindsDamagedTakesNoWrites(t *testing.T) {
	dir, values := t.TempDir(), numberedValues(10)
	b := start(t, "log.dirs="+dir)
	tp := newTopic(dial(t, b), 1)
	tp.storeEach(values)
	must(t, b.Close())
	must(t, os.Truncate(firstSegment(dir, tp.name), int64(8*numberedBytes)))
	tp = tp.on(start(t, "log.dirs="+dir))
	tp.wantFetched(tp.fetchOf(0), fmt.Sprint("0:", values[:8]))
	tp.wantFetched(tp.fetchOf(8), "0:CORRUPT_MESSAGE")
	wantProduced(t, "a write", tp.produce(tp.produceOf(batchOf("more")))[0], kerr.KafkaStorageError, -1)
}

func TestLeaderWhoseFolderHasGoneAcknowledgesNothingAndGivesWay(t *testing.T) {
	d := newDamageTest(t, "isr")
	d.fill()
	tp, victim := d.on(1), d.running[1]
	delete(d.running, 1)
	defer func() { _ = victim.Close() }() // it reports the failure again
	must(t, os.Rename(d.dir(1), d.dir(1)+".moved"))
	awaitFailure(t, victim, "moved or deleted")
	wantProduced(t, "a write", tp.produce(tp.produceOf(batchOf("lost")))[0], kerr.NotLeaderForPartition, -1)
	p := d.awaitPartition("another leader", "t", 0, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader > 1 })
	d.on(p.Leader).store(batchOf("more"))
}
