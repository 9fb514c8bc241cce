package broker

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
)

// maxExtraDescriptions is how many more resources than there are topics one request may have described.
// Without a bound, a few bytes that repeat a resource would cost kilobytes of reply each.
const maxExtraDescriptions = 100

// describeConfigs answers DescribeConfigs v0-4, for topics and brokers. Kafka's other resource types
// are refused.
func (b *Broker) describeConfigs(_ *request, req *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
	im := b.image()
	allowance := im.TopicCount() + maxExtraDescriptions
	for _, res := range req.Resources {
		var settings []config.Description
		err := errTooManyDescriptions
		if allowance > 0 {
			settings, err = b.describeResource(im, configResource{res.ResourceType, res.ResourceName})
		}
		if err == nil {
			allowance--
		}
		out := kmsg.DescribeConfigsResponseResource{
			ResourceType: res.ResourceType, ResourceName: res.ResourceName, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
		}
		for _, s := range settings {
			if len(res.ConfigNames) == 0 || slices.Contains(res.ConfigNames, s.Name) {
				out.Configs = append(out.Configs, describedSetting(req, s))
			}
		}
		resp.Resources = append(resp.Resources, out)
	}
	return resp
}

var errTooManyDescriptions = refusal.New(kerr.InvalidRequest, "the request repeats its resources too often")

// A configResource is something that has settings.
type configResource struct {
	kind kmsg.ConfigResourceType
	name string
}

// checkResource refuses what is neither a topic's name, this broker's id, nor the empty name that
// stands for all brokers.
func (b *Broker) checkResource(res configResource) error {
	switch res.kind {
	case kmsg.ConfigResourceTypeTopic:
		return controller.ValidateTopicName(res.name)
	case kmsg.ConfigResourceTypeBroker:
		if id, err := strconv.Atoi(res.name); res.name != "" && (err != nil || id != int(b.settings.ID)) {
			return refusal.New(kerr.InvalidRequest, "this is broker %d, not %.20q; the empty name stands for all brokers", b.settings.ID, res.name)
		}
		return nil
	}
	return refusal.New(kerr.InvalidRequest, "only topics and brokers have settings, and resource type %d is neither", res.kind)
}

func (b *Broker) describeResource(im *meta.Image, res configResource) ([]config.Description, error) {
	switch err := b.checkResource(res); {
	case err != nil:
		return nil, err
	case res.kind == kmsg.ConfigResourceTypeTopic:
		t, err := controller.FindTopic(im, res.name)
		if err != nil {
			return nil, err
		}
		return b.settings.DescribeTopic(b.dynamicSettings(im), t.Settings), nil
	case res.name == "":
		return config.DescribeCluster(im.Settings[meta.AllBrokers]), nil
	}
	return b.settings.DescribeBroker(b.dynamicSettings(im)), nil
}

func (b *Broker) dynamicSettings(im *meta.Image) config.Dynamic {
	return config.Dynamic{Broker: im.Settings[b.settings.ID], Cluster: im.Settings[meta.AllBrokers]}
}

func describedSetting(req *kmsg.DescribeConfigsRequest, s config.Description) kmsg.DescribeConfigsResponseResourceConfig {
	out := kmsg.DescribeConfigsResponseResourceConfig{
		Name: s.Name, Value: new(s.Value), ReadOnly: s.ReadOnly, ConfigType: s.Type,
		Source: s.Source, IsDefault: s.Source == kmsg.ConfigSourceDefaultConfig,
	}
	if req.IncludeDocumentation {
		out.Documentation = new(s.Doc)
	}
	if req.IncludeSynonyms {
		for _, synonym := range s.Synonyms {
			out.ConfigSynonyms = append(out.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: synonym.Name, Value: new(synonym.Value), Source: synonym.Source,
			})
		}
	}
	return out
}
