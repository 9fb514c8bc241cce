package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// listGroups answers ListGroups v0-5.
func (b *Broker) listGroups(r *request, req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	listed, err := b.groups.List(r.ctx, req.StatesFilter, req.TypesFilter)
	return &kmsg.ListGroupsResponse{Version: req.Version, ErrorCode: errorCode(err), Groups: listed}
}
