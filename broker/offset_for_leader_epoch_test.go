package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOffsetForLeaderEpochAfterRestarts(t *testing.T) {
	tp := acrossRestarts(t)
	ask := func(version int16, partition, epoch, known int32) string {
		got := call[*kmsg.OffsetForLeaderEpochResponse](tp.client, &kmsg.OffsetForLeaderEpochRequest{
			Version: version, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
				Topic:      tp.name,
				Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, LeaderEpoch: epoch, CurrentLeaderEpoch: known}},
			}},
		}).Topics[0].Partitions[0]
		return fmt.Sprintf("error %d, epoch %d ends at %d", got.ErrorCode, got.LeaderEpoch, got.EndOffset)
	}
	wantEqual(t, "v0", ask(0, 0, 0, -1), "error 0, epoch -1 ends at 2")
	for version := int16(1); version <= 4; version++ {
		for epoch, want := range map[int32]string{-1: "-1 ends at -1", 0: "0 ends at 2", 1: "1 ends at 3", 2: "2 ends at 3", 3: "-1 ends at -1"} {
			wantEqual(t, fmt.Sprint("epoch ", epoch), ask(version, 0, epoch, 2), "error 0, epoch "+want)
		}
	}
	wantEqual(t, "old leader", ask(4, 0, 0, 1), "error 74, epoch -1 ends at -1")
	wantEqual(t, "future leader", ask(4, 0, 0, 3), "error 75, epoch -1 ends at -1")
	wantEqual(t, "no partition", ask(4, 1, 0, -1), "error 3, epoch -1 ends at -1")
	wantEqual(t, "epochs of the ends", fmt.Sprint(tp.offsetAt(-2).LeaderEpoch, tp.offsetAt(-1).LeaderEpoch), "0 2")
}
