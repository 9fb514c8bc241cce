package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// shareGroupHeartbeat answers ShareGroupHeartbeat v1.
//
// Unlike Kafka, it assigns a topic that is new to the group in the same reply.
func (b *Broker) shareGroupHeartbeat(c *call, req *kmsg.ShareGroupHeartbeatRequest) bool {
	return b.groups.ShareHeartbeat(c.Caller, c.groupClient(), req, c.answer)
}
