package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// joinGroup answers JoinGroup v0-9.
func (b *Broker) joinGroup(c *call, req *kmsg.JoinGroupRequest) bool {
	return b.groups.Join(c.Caller, c.groupClient(), req, c.answer)
}
