package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAPIVersionsAtEveryVersion(t *testing.T) {
	b := start(t)
	atEveryVersion(t, kmsg.ApiVersions, func(t *testing.T, version int16) {
		c, req := dial(t, b), kmsg.NewPtrApiVersionsRequest()
		req.Version, req.ClientSoftwareName, req.ClientSoftwareVersion = version, "test", "1.0"
		resp := call[*kmsg.ApiVersionsResponse](c, req)
		wantAnswer(t, "versions", resp.ErrorCode, nil)
		// librdkafka stops compressing unless Produce starts at v0.
		wantEqual(t, "first API", fmt.Sprint(resp.ApiKeys[0].ApiKey, resp.ApiKeys[0].MinVersion, resp.ApiKeys[0].MaxVersion), "0 0 13")
		if req.ClientSoftwareName = "no spaces"; version >= 3 {
			wantAnswer(t, "bad name", call[*kmsg.ApiVersionsResponse](c, req).ErrorCode, kerr.InvalidRequest)
		}
	})
}

func TestAPIVersionsMeantForAnotherBroker(t *testing.T) {
	c, req := dial(t, start(t)), kmsg.NewPtrApiVersionsRequest()
	req.Version, req.ClientSoftwareName, req.ClientSoftwareVersion = 5, "test", "1.0"
	req.ClusterID = call[*kmsg.MetadataResponse](c, metadataFor(12)).ClusterID
	for node, want := range map[int32]*kerr.Error{1: nil, 2: kerr.RebootstrapRequired, -1: kerr.InvalidRequest} {
		req.NodeID = node
		wantAnswer(t, node, call[*kmsg.ApiVersionsResponse](c, req).ErrorCode, want)
	}
}

func TestTooNewAPIVersions(t *testing.T) {
	c := dial(t, start(t))
	c.send(&kmsg.ApiVersionsRequest{Version: 99})
	resp := receive[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: 0})
	wantAnswer(t, "too new", resp.ErrorCode, kerr.UnsupportedVersion)
	if len(resp.ApiKeys) != 1 || resp.ApiKeys[0].ApiKey != kmsg.ApiVersions.Int16() || resp.ApiKeys[0].MaxVersion != 5 {
		t.Errorf("got %+v, want the range of ApiVersions", resp.ApiKeys)
	}
	wantAnswer(t, "asked again", call[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{}).ErrorCode, nil)
}

func TestTxnFeaturesAreAdvertised(t *testing.T) {
	req := &kmsg.ApiVersionsRequest{Version: 4, ClientSoftwareName: "test", ClientSoftwareVersion: "1"}
	resp, levels := call[*kmsg.ApiVersionsResponse](transactionalTopic(t, 1).client, req), map[string]int16{}
	for _, f := range resp.FinalizedFeatures {
		levels[f.Name] = f.MaxVersionLevel
	}
	if resp.FinalizedFeaturesEpoch < 0 || levels["transaction.version"] != 2 || levels["group.version"] != 1 {
		t.Errorf("got %v at epoch %d", levels, resp.FinalizedFeaturesEpoch)
	}
}
