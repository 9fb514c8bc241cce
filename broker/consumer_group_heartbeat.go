package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// consumerGroupHeartbeat answers ConsumerGroupHeartbeat v0-1.
//
// Unlike Kafka, it resolves a regex and computes the assignment before it replies.
func (b *Broker) consumerGroupHeartbeat(r *request, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	return b.groups.ConsumerHeartbeat(r.ctx, r.groupClient(), req)
}
