package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// joinGroup answers JoinGroup v0-9.
func (b *Broker) joinGroup(r *request, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	wait := b.groups.Join(r.ctx, r.groupClient(), req)
	r.endTurn()
	return wait()
}
