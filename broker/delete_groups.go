package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// deleteGroups answers DeleteGroups v0-3.
func (b *Broker) deleteGroups(r *request, req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	forget := func(id string) error { return b.shares.Delete(r.ctx, id) }
	return &kmsg.DeleteGroupsResponse{Version: req.Version, Groups: b.groups.Delete(r.ctx, req.Groups, forget)}
}
