package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestUpdateFeaturesAcceptsOnlyTheLevelsInForce(t *testing.T) {
	c := dial(t, start(t))
	atEveryVersion(t, kmsg.UpdateFeatures, func(t *testing.T, v int16) {
		for level, want := range map[int16]*kerr.Error{1: kerr.InvalidUpdateVersion, 2: nil, 3: kerr.InvalidUpdateVersion} {
			resp := call[*kmsg.UpdateFeaturesResponse](c, &kmsg.UpdateFeaturesRequest{Version: v, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
				{Feature: "group.version", MaxVersionLevel: 1, UpgradeType: 1},
				{Feature: "transaction.version", MaxVersionLevel: level, AllowDowngrade: true, UpgradeType: 2},
			}})
			wantAnswer(t, level, resp.ErrorCode, want)
			wantEqual(t, "each feature has a result", len(resp.Results) == 2, want == nil && v < 2)
		}
	})
}
