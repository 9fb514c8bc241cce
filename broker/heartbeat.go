package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// heartbeat answers Heartbeat v0-4.
func (b *Broker) heartbeat(c *call, req *kmsg.HeartbeatRequest) bool {
	return b.groups.Heartbeat(c.Caller, req, c.answer)
}
