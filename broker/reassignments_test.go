package broker_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// moveOf moves one partition. With nil replicas it cancels.
func moveOf(version int16, topic string, index int32, replicas []int32) *kmsg.AlterPartitionAssignmentsRequest {
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Version, req.Topics = version, []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: index, Replicas: replicas}},
	}}
	return req
}

func (c *client) wantMove(req *kmsg.AlterPartitionAssignmentsRequest, want *kerr.Error) {
	c.t.Helper()
	resp := call[*kmsg.AlterPartitionAssignmentsResponse](c, req)
	wantEqual(c.t, "the request's error", resp.ErrorCode, 0)
	wantEqual(c.t, "may change the factor", resp.AllowReplicationFactorChange, req.AllowReplicationFactorChange)
	wantAnswer(c.t, req.Topics, resp.Topics[0].Partitions[0].ErrorCode, want)
}

// movesUnderWay lists all moves, or those asked about.
func (c *client) movesUnderWay(topics ...kmsg.ListPartitionReassignmentsRequestTopic) string {
	c.t.Helper()
	var moves []string
	for _, t := range call[*kmsg.ListPartitionReassignmentsResponse](c, &kmsg.ListPartitionReassignmentsRequest{Topics: topics}).Topics {
		for _, p := range t.Partitions {
			moves = append(moves, fmt.Sprintf("%s-%d %v +%v -%v", t.Topic, p.Partition, p.Replicas, p.AddingReplicas, p.RemovingReplicas))
		}
	}
	return strings.Join(moves, "; ")
}

func (c *cluster) hasFolder(id int32, name string) bool {
	_, err := os.Stat(filepath.Join(c.dir(id), name))
	return !errors.Is(err, fs.ErrNotExist)
}

func TestAMoveTakesTheRecordsAndLeavesNoFolder(t *testing.T) {
	c := startCluster(t, 4)
	tp := c.filledTopic("t", []int32{1, 2}, 3, 10)
	for version, step := range []struct{ from, to []int32 }{{[]int32{1, 2}, []int32{3, 4}}, {[]int32{3, 4}, []int32{1}}} {
		wantEqual(t, "a replica has a folder", c.hasFolder(step.from[0], "t-0"), true)
		c.bystander().wantMove(moveOf(int16(version), "t", 0, step.to), nil)
		leader := c.awaitPlaced("t", step.to...)
		wantEqual(t, "moves", c.bystander().movesUnderWay(), "")
		wantEqual(t, "records", len(tp.on(c.running[leader]).values(3)), 3)
		for _, id := range step.from {
			eventually(t, "an old replica's folder to go", func() bool { return !c.hasFolder(id, "t-0") })
		}
	}
}

func TestMovesThatAreRefused(t *testing.T) {
	c := startCluster(t, 2)
	c.createAssigned("t", [][]int32{{1}})
	admin := c.bystander()
	admin.wantMove(moveOf(1, "missing", 0, []int32{1}), kerr.UnknownTopicOrPartition)
	admin.wantMove(moveOf(1, "t", 1, []int32{1}), kerr.UnknownTopicOrPartition)
	admin.wantMove(moveOf(1, "t", -1, []int32{1}), kerr.UnknownTopicOrPartition)
	admin.wantMove(moveOf(1, "t", 0, nil), kerr.NoReassignmentInProgress)
	for _, replicas := range [][]int32{{}, {9}, {-1}, {2, 2}} {
		admin.wantMove(moveOf(1, "t", 0, replicas), kerr.InvalidReplicaAssignment)
	}
	sameFactor := func(replicas ...int32) *kmsg.AlterPartitionAssignmentsRequest {
		req := moveOf(1, "t", 0, replicas)
		req.AllowReplicationFactorChange = false
		return req
	}
	admin.wantMove(sameFactor(2, 2), kerr.InvalidReplicaAssignment)
	admin.wantMove(sameFactor(1, 2), kerr.InvalidReplicationFactor)
	c.awaitPlaced("t", 1)

	// One refusal does not hold up the rest of a request.
	req := sameFactor(2)
	req.Topics = append(moveOf(1, "missing", 0, []int32{1}).Topics, req.Topics...)
	admin.wantMove(req, kerr.UnknownTopicOrPartition)
	c.awaitPlaced("t", 2)
}

func throttleTo(admin *client, setting string, rate int) {
	admin.t.Helper()
	admin.wantDone(editOf(ofBroker, "", setTo(setting, strconv.Itoa(rate))))
}

// Each of these records is too large to share a reply to a follower with another.
const largeRecords, largeRecordBytes = 6, 1000_000

func TestAThrottleHoldsAMoveToItsRate(t *testing.T) {
	for _, setting := range []string{"follower.replication.throttled.rate", "leader.replication.throttled.rate"} {
		t.Run(setting, func(t *testing.T) {
			const rate = 5 * largeRecordBytes
			c := startCluster(t, 2)
			c.filledTopic("t", []int32{1}, largeRecords, largeRecordBytes)
			throttleTo(c.bystander(), setting, rate)
			began := time.Now()
			c.bystander().wantMove(moveOf(1, "t", 0, []int32{2}), nil)
			c.awaitPlaced("t", 2)
			// A reply is paid for after it has come, so the last may be free.
			if took, least := time.Since(began), (largeRecords-1)*largeRecordBytes*time.Second/rate; took < least {
				t.Errorf("the move took %v, and the throttle allows no less than %v", took, least)
			}
		})
	}
}

func TestListingAndCancellingAMove(t *testing.T) {
	c := startCluster(t, 3)
	tp := c.filledTopic("t", []int32{1}, largeRecords, largeRecordBytes)
	admin := c.bystander()
	throttleTo(admin, "follower.replication.throttled.rate", 1)
	admin.wantMove(moveOf(1, "t", 0, []int32{2}), nil)
	for _, id := range c.ids() {
		wantEqual(t, "moves", c.dial(id).movesUnderWay(), "t-0 [2 1] +[2] -[1]")
	}
	type asked = kmsg.ListPartitionReassignmentsRequestTopic
	wantEqual(t, "its move", admin.movesUnderWay(asked{Topic: "t", Partitions: []int32{0, 0, 7}}), "t-0 [2 1] +[2] -[1]")
	wantEqual(t, "other moves", admin.movesUnderWay(asked{Topic: "t", Partitions: []int32{1}}, asked{Topic: "missing", Partitions: []int32{0}}), "")
	eventually(t, "the copy to begin", func() bool { return c.hasFolder(2, "t-0") })

	admin.wantMove(moveOf(1, "t", 0, nil), nil)
	wantEqual(t, "moves", admin.movesUnderWay(), "")
	c.awaitPlaced("t", 1)
	eventually(t, "the partial copy to go", func() bool { return !c.hasFolder(2, "t-0") })
	wantEqual(t, "records", len(tp.values(largeRecords)), largeRecords)
}

func TestLiftingAThrottleSpeedsUpAMove(t *testing.T) {
	c := startCluster(t, 2)
	c.filledTopic("t", []int32{1}, largeRecords, largeRecordBytes)
	admin := c.bystander()
	throttleTo(admin, "follower.replication.throttled.rate", 1)
	admin.wantMove(moveOf(1, "t", 0, []int32{2}), nil)
	eventually(t, "the copy to begin", func() bool {
		dirs := call[*kmsg.DescribeLogDirsResponse](c.dial(2), &kmsg.DescribeLogDirsRequest{Version: 4}).Dirs
		return len(dirs[0].Topics) > 0 && dirs[0].Topics[0].Partitions[0].Size > 0
	})
	throttleTo(admin, "follower.replication.throttled.rate", 1<<30)
	c.awaitPlaced("t", 2)
}
