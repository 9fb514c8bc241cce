package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// describeGroups answers DescribeGroups v0-6.
func (b *Broker) describeGroups(r *request, req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	resp := &kmsg.DescribeGroupsResponse{Version: req.Version, Groups: b.groups.DescribeClassic(r.ctx, req.Groups)}
	for i := range resp.Groups {
		g := &resp.Groups[i]
		if req.Version < 6 && g.ErrorCode == kerr.GroupIDNotFound.Code { // its state says so
			g.ErrorCode = 0
		}
		g.AuthorizedOperations = groupOperations(req.IncludeAuthorizedOperations, g.ErrorCode)
	}
	return resp
}
