package broker

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/meta"
)

// listedKinds are the kinds of resource that can be listed, in the order of the reply.
var listedKinds = []kmsg.ConfigResourceType{
	kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeBrokerLogger,
	kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeTopic,
}

// listConfigResources answers ListConfigResources v0-1. Version 0 asks only for subscriptions to client
// metrics, of which there are none.
func (b *Broker) listConfigResources(r *request, req *kmsg.ListConfigResourcesRequest) *kmsg.ListConfigResourcesResponse {
	resp := req.ResponseKind().(*kmsg.ListConfigResourcesResponse)
	if slices.ContainsFunc(req.ResourceTypes, func(kind int8) bool { return !slices.Contains(listedKinds, kmsg.ConfigResourceType(kind)) }) {
		resp.ErrorCode = kerr.UnsupportedVersion.Code
		return resp
	}
	im := b.image()
	for _, kind := range listedKinds {
		if all := req.Version > 0 && len(req.ResourceTypes) == 0; all || slices.Contains(req.ResourceTypes, int8(kind)) {
			for _, name := range resourceNames(im, kind, r.listener) {
				resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
			}
		}
	}
	return resp
}

// resourceNames gives the groups that have settings of their own, the brokers that Metadata lists, or all topics.
func resourceNames(im *meta.Image, kind kmsg.ConfigResourceType, listener string) (names []string) {
	switch kind {
	case kmsg.ConfigResourceTypeGroupConfig:
		for _, g := range im.Groups() {
			names = append(names, g.ID)
		}
	case kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger:
		for id, n := range im.Brokers {
			if _, _, listens := n.Listener(listener); listens && !n.Fenced {
				names = append(names, strconv.Itoa(int(id)))
			}
		}
	case kmsg.ConfigResourceTypeTopic:
		for t := range im.Topics() {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return names
}
