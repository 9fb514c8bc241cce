package broker

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/meta"
)

// The kinds of endpoint that DescribeCluster may ask about.
const (
	endpointTypeBroker     = 1
	endpointTypeController = 2
)

// clusterOperations has a bit for each operation on the cluster.
const clusterOperations int32 = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
	1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs |
	1<<kmsg.ACLOperationIdempotentWrite

// describeCluster answers DescribeCluster v0-2.
func (b *Broker) describeCluster(r *request, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	resp := req.ResponseKind().(*kmsg.DescribeClusterResponse)
	if req.EndpointType != endpointTypeBroker {
		code := kerr.UnsupportedEndpointType
		if req.EndpointType == endpointTypeController {
			code = kerr.MismatchedEndpointType
		}
		resp.ErrorCode, resp.ErrorMessage = code.Code, new("this endpoint is a broker's, and there is no other kind")
		return resp
	}
	im := b.image()
	resp.ClusterID, resp.ControllerID = im.ClusterID, im.ControllerID
	for _, id := range slices.Sorted(maps.Keys(im.Brokers)) {
		n := im.Brokers[id]
		if host, port, listens := n.Listener(r.listener); listens && (!n.Fenced || req.IncludeFencedBrokers) {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: id, Host: host, Port: port, Rack: nullableRack(n), IsFenced: n.Fenced,
			})
		}
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = clusterOperations
	}
	return resp
}

func nullableRack(n *meta.Broker) *string {
	if n.Rack == "" {
		return nil
	}
	return &n.Rack
}
