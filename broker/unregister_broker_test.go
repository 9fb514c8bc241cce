package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
)

func (c *client) wantUnregistered(id int32, want *kerr.Error) {
	c.t.Helper()
	code := call[*kmsg.UnregisterBrokerResponse](c, &kmsg.UnregisterBrokerRequest{BrokerID: id}).ErrorCode
	wantAnswer(c.t, fmt.Sprint("unregistering broker ", id), code, want)
}

func (c *client) decommissioned() string {
	c.t.Helper()
	return fmt.Sprint(broker.Decommissioned(call[*kmsg.ListPartitionReassignmentsResponse](c, &kmsg.ListPartitionReassignmentsRequest{})))
}

func TestUnregisterBrokerDecommissions(t *testing.T) {
	c := startCluster(t, 4)
	tp := c.filledTopic("t", []int32{3, 4}, 3, 10)
	admin := c.dial(2)
	admin.wantUnregistered(9, kerr.BrokerIDNotRegistered)

	admin.wantUnregistered(3, nil)
	wantEqual(t, "decommissioned", admin.decommissioned(), "[3]")
	c.awaitPlaced("t", 1, 4)
	admin.wantMove(moveOf(1, "t", 0, []int32{3, 4}), kerr.InvalidReplicaAssignment)

	c.stop(4)
	admin.wantUnregistered(4, nil)
	leader := c.awaitPlaced("t", 1, 2)
	wantEqual(t, "records", len(tp.on(c.running[leader]).values(3)), 3)
	admin.wantUnregistered(1, kerr.InvalidReplicationFactor)

	c.stop(3)
	eventually(t, "both brokers to be forgotten", func() bool { return admin.decommissioned() == "[]" })
	admin.wantUnregistered(3, kerr.BrokerIDNotRegistered)
}

func TestTheLastBrokerCannotBeUnregistered(t *testing.T) {
	dial(t, start(t)).wantUnregistered(1, kerr.InvalidRequest)
}
