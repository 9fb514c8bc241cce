package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// consumerGroupHeartbeat answers ConsumerGroupHeartbeat v0-1.
//
// Unlike Kafka, it resolves a regex and computes the assignment before it replies.
func (b *Broker) consumerGroupHeartbeat(c *call, req *kmsg.ConsumerGroupHeartbeatRequest) bool {
	return b.groups.ConsumerHeartbeat(c.Caller, c.groupClient(), req, c.answer)
}
