package broker_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribeCluster(t *testing.T) {
	b := start(t)
	c := dial(t, b)
	clusterID := *call[*kmsg.MetadataResponse](c, metadataFor(12)).ClusterID
	atEveryVersion(t, kmsg.DescribeCluster, func(t *testing.T, v int16) {
		for asked, operations := range map[bool]int32{true: 8096, false: math.MinInt32} {
			resp := call[*kmsg.DescribeClusterResponse](c, &kmsg.DescribeClusterRequest{Version: v, EndpointType: 1, IncludeClusterAuthorizedOperations: asked})
			if resp.ErrorCode != 0 || resp.ClusterID != clusterID || resp.ControllerID != 1 || resp.ClusterAuthorizedOperations != operations || len(resp.Brokers) != 1 {
				t.Fatalf("got %+v", resp)
			}
			if n := resp.Brokers[0]; n.NodeID != 1 || fmt.Sprintf("%s:%d", n.Host, n.Port) != b.Addr() || n.Rack != nil || n.IsFenced {
				t.Errorf("got broker %+v", n)
			}
		}
	})
	for kind, want := range map[int8]*kerr.Error{0: kerr.UnsupportedEndpointType, 2: kerr.MismatchedEndpointType} {
		wantAnswer(t, kind, call[*kmsg.DescribeClusterResponse](c, &kmsg.DescribeClusterRequest{Version: 1, EndpointType: kind}).ErrorCode, want)
	}
}
