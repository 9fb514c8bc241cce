package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// eagerCompaction has every record compacted, and every tombstone dropped, at once.
var eagerCompaction = []string{"cleanup.policy=compact", "max.compaction.lag.ms=1", "delete.retention.ms=0"}

// storeKeyed produces a batch for each "key=value", and a tombstone for a key alone.
func (tp topic) storeKeyed(pairs ...string) {
	tp.t.Helper()
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		r := record.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(key)}
		if ok {
			r.Value = []byte(value)
		}
		tp.store(record.Build(record.BuildOptions{}, r))
	}
}

// compactedLog reads partition 0 up to end, a batch at a time, and gives its records as
// "offset:value". It returns "" if the partition is not served or committed so far.
func (tp topic) compactedLog(end int64) string {
	tp.t.Helper()
	var records []string
	for offset := int64(0); offset < end; {
		req := tp.fetchOf(offset)
		req.Topics[0].Partitions[0].PartitionMaxBytes = 1
		p := tp.fetch(req)[0]
		if p.ErrorCode != 0 || p.HighWatermark < end {
			return ""
		}
		batch, _, err := record.Split(p.RecordBatches)
		if err != nil {
			tp.t.Fatalf("a consumer is stuck at offset %d: %v", offset, err)
		}
		for _, r := range recordsIn(tp.t, batch) {
			records = append(records, fmt.Sprintf("%d:%s", r.Offset, r.Value))
		}
		offset = batch.LastOffset() + 1
	}
	return strings.Join(records, " ")
}

func TestAbsentReplicaCopiesCompactedPartitionAfresh(t *testing.T) {
	c := startCluster(t, 2, "log.cleaner.backoff.ms=10")
	absent := c.add("log.cleaner.enable=false") // so that what it holds is what it has copied
	tp := c.assignedTopic("table", [][]int32{{1, 2, absent}}, eagerCompaction...)
	c.awaitInSync()
	tp.storeKeyed("kept=a", "deleted=b", "changed=c")

	c.stop(absent)
	c.awaitPartition("the ISR to shrink", tp.name, 0, func(p kmsg.MetadataResponseTopicPartition) bool { return !slices.Contains(p.ISR, absent) })
	tp.storeKeyed("changed=d", "changed=e", "deleted")
	eventually(t, "the tombstone to go", func() bool { return tp.compactedLog(6) == "0:a 4:e" })

	// The leader's log now ends in a gap, which the replica has to cross to be in sync.
	c.restart(absent)
	c.awaitInSync()
	tp.storeKeyed("new=f")
	c.stop(2)
	c.stop(1)
	c.awaitPartition("the replica to lead", tp.name, 0, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader == absent })
	c.restart(2)
	c.awaitPartition("the ISR to grow", tp.name, 0, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) == 2 })
	tp = tp.on(c.running[absent])
	eventually(t, "the log to be served", func() bool { return tp.compactedLog(7) != "" })
	wantEqual(t, "the replica's log", tp.compactedLog(7), "0:a 4:e 6:f")
}
