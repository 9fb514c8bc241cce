package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
)

// unregisterBroker answers UnregisterBroker v0.
//
// Kafka drops the broker's record at once, and leaves its replicas assigned to it. Here the broker is
// decommissioned: its replicas start to move, and the record goes once it has none and has stopped.
func (b *Broker) unregisterBroker(r *request, req *kmsg.UnregisterBrokerRequest) *kmsg.UnregisterBrokerResponse {
	err := r.update(func(d *meta.Draft) error { return controller.Decommission(d, req.BrokerID) })
	resp := req.ResponseKind().(*kmsg.UnregisterBrokerResponse)
	resp.ErrorCode, resp.ErrorMessage = errorCode(err), errorMessage(err)
	return resp
}
