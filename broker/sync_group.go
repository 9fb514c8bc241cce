package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// syncGroup answers SyncGroup v0-5.
func (b *Broker) syncGroup(c *call, req *kmsg.SyncGroupRequest) bool {
	return b.groups.Sync(c.Caller, req, c.answer)
}
