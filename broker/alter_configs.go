package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// alterConfigs answers AlterConfigs v0-2, for topics, groups and brokers. The given settings replace all that
// the resource had.
func (b *Broker) alterConfigs(r *request, req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	changes := make([]settingsChange, len(req.Resources))
	for i, res := range req.Resources {
		changes[i] = settingsChange{resource: configResource{res.ResourceType, res.ResourceName}, replace: true}
		for _, c := range res.Configs {
			changes[i].ops = append(changes[i].ops, settingOp{Name: c.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: c.Value})
		}
	}
	resp := req.ResponseKind().(*kmsg.AlterConfigsResponse)
	for i, err := range b.changeSettings(r, changes, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: changes[i].resource.kind, ResourceName: changes[i].resource.name,
			ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
		})
	}
	return resp
}
