package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/refusal"
)

// updateFeatures answers UpdateFeatures v0-2.
//
// No level can be changed, so a request succeeds only if it asks for the levels in force. That is what a
// script does which turns a feature on before using it. As in Kafka, one refusal fails the whole request.
func (b *Broker) updateFeatures(_ *request, req *kmsg.UpdateFeaturesRequest) *kmsg.UpdateFeaturesResponse {
	resp := req.ResponseKind().(*kmsg.UpdateFeaturesResponse)
	for _, update := range req.FeatureUpdates {
		if err := checkFeatureUpdate(update, req.Version); err != nil {
			resp.ErrorCode, resp.ErrorMessage, resp.Results = errorCode(err), errorMessage(err), nil
			break
		}
		resp.Results = append(resp.Results, kmsg.UpdateFeaturesResponseResult{Feature: update.Feature})
	}
	return resp
}

func checkFeatureUpdate(update kmsg.UpdateFeaturesRequestFeatureUpdate, version int16) error {
	const upgrade, unsafeDowngrade = 1, 3
	if version > 0 && (update.UpgradeType < upgrade || update.UpgradeType > unsafeDowngrade) {
		return refusal.New(kerr.InvalidUpdateVersion, "upgrade type %d is unknown", update.UpgradeType)
	}
	for _, f := range features {
		if f.name != update.Feature {
			continue
		}
		if f.level != update.MaxVersionLevel {
			return refusal.New(kerr.InvalidUpdateVersion, "%s is always at level %d in Weir", f.name, f.level)
		}
		return nil
	}
	return refusal.New(kerr.InvalidUpdateVersion, "%.100q is not a feature of Weir's", update.Feature)
}
