package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/refusal"
)

// The kinds of key that FindCoordinator may ask about.
const (
	coordinatorOfGroup       = 0
	coordinatorOfTransaction = 1
	coordinatorOfShare       = 2 // from v6 on
)

// findCoordinator answers FindCoordinator v0-6. There are no coordinators, so it says why for each key.
func (b *Broker) findCoordinator(_ *request, req *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	var err error
	switch kind := req.CoordinatorType; {
	case kind == coordinatorOfGroup, kind == coordinatorOfShare && req.Version >= 6:
		err = refusal.New(kerr.CoordinatorNotAvailable, "this broker does not coordinate groups: assign partitions to the consumer instead")
	case kind == coordinatorOfTransaction:
		err = refusal.New(kerr.CoordinatorNotAvailable, "this broker does not coordinate transactions: leave transactional.id unset")
	default:
		err = refusal.New(kerr.InvalidRequest, "unknown coordinator type %d", kind)
	}

	resp := req.ResponseKind().(*kmsg.FindCoordinatorResponse)
	resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Port = errorCode(err), errorMessage(err), -1, -1
	for _, key := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, ErrorCode: resp.ErrorCode, ErrorMessage: resp.ErrorMessage, NodeID: -1, Port: -1,
		})
	}
	return resp
}
