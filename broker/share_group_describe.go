package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// shareGroupDescribe answers ShareGroupDescribe v1.
func (b *Broker) shareGroupDescribe(r *request, req *kmsg.ShareGroupDescribeRequest) *kmsg.ShareGroupDescribeResponse {
	resp := &kmsg.ShareGroupDescribeResponse{Version: req.Version, Groups: b.groups.DescribeShare(r.ctx, req.GroupIDs)}
	for i := range resp.Groups {
		g := &resp.Groups[i]
		g.AuthorizedOperations = groupOperations(req.IncludeAuthorizedOperations, g.ErrorCode)
	}
	return resp
}
