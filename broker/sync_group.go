package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// syncGroup answers SyncGroup v0-5.
func (b *Broker) syncGroup(r *request, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	wait := b.groups.Sync(r.ctx, req)
	r.endTurn()
	return wait()
}
