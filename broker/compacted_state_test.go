package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
)

// awaitCompacted waits until partition 0 of a topic is down to so many records and markers.
func awaitCompacted(c *client, name string, records, markers int) {
	c.t.Helper()
	tp := topic{c, name, call[*kmsg.MetadataResponse](c, metadataFor(12, name)).Topics[0].TopicID}
	eventually(c.t, fmt.Sprintf("%s to have %d records and %d markers", name, records, markers), func() bool {
		counts := map[bool]int{}
		for offset := int64(0); ; {
			p := tp.fetch(tp.fetchOf(offset))[0]
			for _, batch := range batchesIn(c.t, p.RecordBatches) {
				counts[batch.IsControl()] += int(batch.Count())
				offset = batch.LastOffset() + 1
			}
			if offset >= p.HighWatermark {
				return counts[false] == records && counts[true] == markers
			}
		}
	})
}

func TestCoordinatorsLoadFromCompactedTopics(t *testing.T) {
	settings := quickGroups("log.dirs="+t.TempDir(), "log.cleaner.backoff.ms=10", "log.cleaner.max.compaction.lag.ms=1", "log.cleaner.delete.retention.ms=0")
	b := startCoordinator(t, settings...)
	committed, aborted, overtaken, deleted, pending := newGroup(t, b), newGroup(t, b), newGroup(t, b), newGroup(t, b), newGroup(t, b)
	tp := newTopic(committed.client, 1)
	x, open := newTransactor(tp), newTransactor(tp)
	for _, g := range []testGroup{committed, aborted, overtaken, deleted, pending} {
		g.wantCommit(g.commitOf(tp, 1), nil)
	}
	x.commitOffset(committed, 2)
	x.commitOffset(overtaken, 2)
	x.commitOffset(deleted, 2)
	overtaken.wantCommit(overtaken.commitOf(tp, 3), nil)
	deleted.wantDeletion(nil)
	x = x.end(newEnd, true)
	x.commitOffset(aborted, 4)
	fenced := x
	x = x.end(newEnd, false)
	// Only the marker of the commit still has a record to stand for.
	awaitCompacted(tp.client, controller.OffsetsTopic, 4, 1)
	open.commitOffset(pending, 5)
	awaitCompacted(tp.client, controller.TransactionsTopic, 2, 0)

	wantOffsets := func(want string) {
		t.Helper()
		var got []string
		for _, g := range []testGroup{committed, aborted, overtaken, deleted, pending} {
			got = append(got, g.on(b).offsets(true))
		}
		wantEqual(t, "offsets", fmt.Sprintf("%q", got), want)
	}
	restart := func() {
		must(t, b.Close())
		b = startCoordinator(t, settings...)
		c := dial(t, b)
		x, open, fenced = x.via(c), open.via(c), fenced.via(c)
	}
	wantOffsets(`["2" "1" "3" "" "UNSTABLE_OFFSET_COMMIT"]`)
	restart()
	wantOffsets(`["2" "1" "3" "" "UNSTABLE_OFFSET_COMMIT"]`)
	open.awaitState("Ongoing")
	fenced.want("an old epoch", fenced.addPartitionsToTxn(3, false, 0)[0], kerr.ProducerFenced)
	open.end(newEnd, true)
	// This commit must not bring back what the same producer has aborted.
	x.commitOffset(committed, 6)
	x.end(newEnd, true)
	awaitCompacted(x.client, controller.OffsetsTopic, 4, 2)
	restart()
	wantOffsets(`["6" "1" "3" "" "5"]`)
}
