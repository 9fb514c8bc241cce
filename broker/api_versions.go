package broker

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/find"
)

var softwareName = regexp.MustCompile(`^[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

// features are the levels by which clients choose their protocols. They cannot be lowered.
var features = []struct {
	name  string
	level int16
}{
	{"group.version", 1},       // ConsumerGroupHeartbeat
	{"share.version", 2},       // share groups, with dead letters
	{"transaction.version", 2}, // Produce adds partitions, and EndTxn raises the epoch
}

// apiVersions answers ApiVersions v0-5.
func (b *Broker) apiVersions(_ *request, req *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	resp := req.ResponseKind().(*kmsg.ApiVersionsResponse)
	resp.FinalizedFeaturesEpoch = -1
	namesBroker := req.Version >= 5 && req.ClusterID != nil
	switch {
	case req.Version >= 3 && (!softwareName.MatchString(req.ClientSoftwareName) || !softwareName.MatchString(req.ClientSoftwareVersion)),
		req.Version >= 5 && namesBroker != (req.NodeID != -1):
		resp.ErrorCode = kerr.InvalidRequest.Code
	case namesBroker && (*req.ClusterID != b.image().ClusterID || req.NodeID != b.settings.ID):
		resp.ErrorCode = kerr.RebootstrapRequired.Code
	default:
		for _, a := range apis() {
			resp.ApiKeys = append(resp.ApiKeys, a.advertised())
		}
		if req.ClientSoftwareName == find.SoftwareName { // other clients are shown only Kafka's APIs
			resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: find.APIKey})
		}
		resp.FinalizedFeaturesEpoch = 1
		for _, f := range features {
			resp.SupportedFeatures = append(resp.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{Name: f.name, MinVersion: f.level, MaxVersion: f.level})
			resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{Name: f.name, MinVersionLevel: f.level, MaxVersionLevel: f.level})
		}
	}
	return resp
}

func (a api) advertised() kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: a.key.Int16(), MinVersion: a.minVersion, MaxVersion: a.maxVersion}
}

// tooNewAPIVersions is the answer to a version that the broker does not know. It is in v0,
// which every client reads, and gives the range to ask in.
func tooNewAPIVersions(a api) *kmsg.ApiVersionsResponse {
	return &kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code, ApiKeys: []kmsg.ApiVersionsResponseApiKey{a.advertised()}}
}
