package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// consumerGroupDescribe answers ConsumerGroupDescribe v0-1.
func (b *Broker) consumerGroupDescribe(r *request, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	resp := &kmsg.ConsumerGroupDescribeResponse{Version: req.Version, Groups: b.groups.DescribeConsumer(r.ctx, req.Groups)}
	for i := range resp.Groups {
		g := &resp.Groups[i]
		g.AuthorizedOperations = groupOperations(req.IncludeAuthorizedOperations, g.ErrorCode)
	}
	return resp
}
