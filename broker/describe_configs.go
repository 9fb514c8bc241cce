package broker

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
)

// maxExtraDescriptions is how many more resources than there are topics and groups with settings one
// request may have described. Without a bound, a few bytes that repeat a resource would cost kilobytes of reply each.
const maxExtraDescriptions = 100

// describeConfigs answers DescribeConfigs v0-4, for topics, groups and brokers. Kafka's other resource
// types are refused.
func (b *Broker) describeConfigs(_ *request, req *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
	im := b.image()
	allowance := im.TopicCount() + len(im.Groups()) + maxExtraDescriptions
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

// check refuses what is neither a topic's name, a group's or a broker's id, nor the empty name that
// stands for all brokers. For a broker it returns the id.
func (res configResource) check() (brokerID int32, err error) {
	switch {
	case res.kind == kmsg.ConfigResourceTypeTopic:
		return 0, config.ValidateTopicName(res.name)
	case res.kind == kmsg.ConfigResourceTypeGroupConfig && res.name == "":
		return 0, refusal.New(kerr.InvalidRequest, "a group must be named; the defaults of all groups are broker settings")
	case res.kind == kmsg.ConfigResourceTypeGroupConfig:
		return 0, nil
	case res.kind != kmsg.ConfigResourceTypeBroker:
		return 0, refusal.New(kerr.InvalidRequest, "only topics, groups and brokers have settings, and resource type %d is none of them", res.kind)
	case res.name == "":
		return meta.AllBrokers, nil
	}
	id, err := strconv.ParseUint(res.name, 10, 31)
	if err != nil {
		return 0, refusal.New(kerr.InvalidRequest, "%.20q is not a broker's id; the empty name stands for all brokers", res.name)
	}
	return int32(id), nil
}

func (b *Broker) describeResource(im *meta.Image, res configResource) ([]config.Description, error) {
	switch brokerID, err := res.check(); {
	case err != nil:
		return nil, err
	case res.kind == kmsg.ConfigResourceTypeTopic:
		t, err := controller.FindTopic(im, res.name)
		if err != nil {
			return nil, err
		}
		return b.describeTopic(im, t), nil
	case res.kind == kmsg.ConfigResourceTypeGroupConfig:
		return b.settings.DescribeGroup(b.dynamicSettings(im, 0), im.GroupSettings(res.name)), nil
	case brokerID == meta.AllBrokers:
		return config.DescribeCluster(im.Settings[meta.AllBrokers]), nil
	case brokerID != b.settings.ID:
		return nil, refusal.New(kerr.InvalidRequest, "this is broker %d: ask broker %d for its own settings", b.settings.ID, brokerID)
	}
	return b.settings.DescribeBroker(b.dynamicSettings(im, im.BrokerCount())), nil
}

// describeTopic gives a topic's own values as they are understood, and not as they were spelt.
func (b *Broker) describeTopic(im *meta.Image, t *meta.Topic) []config.Description {
	settings := b.settings.DescribeTopic(b.dynamicSettings(im, len(t.Partitions[0].Voters())), t.Settings)
	for i := range settings {
		s := &settings[i]
		if s.Source == kmsg.ConfigSourceDynamicTopicConfig {
			s.Value = canonical(s.Type, s.Value)
			s.Synonyms[0].Value = s.Value
		}
	}
	return settings
}

// canonical spells a list or a fraction as Kafka does.
func canonical(kind kmsg.ConfigType, value string) string {
	if kind == kmsg.ConfigTypeList {
		items, _ := distinctBy(config.SplitList(value), func(item string) string { return item })
		return strings.Join(items, ",")
	}
	if number, err := strconv.ParseFloat(value, 64); kind == kmsg.ConfigTypeDouble && err == nil {
		if value = strconv.FormatFloat(number, 'f', -1, 64); !strings.Contains(value, ".") {
			value += ".0"
		}
	}
	return value
}

func (b *Broker) dynamicSettings(im *meta.Image, replicas int) config.Dynamic {
	return config.Dynamic{Broker: im.Settings[b.settings.ID], Cluster: im.Settings[meta.AllBrokers], Replicas: replicas}
}

func describedSetting(req *kmsg.DescribeConfigsRequest, s config.Description) kmsg.DescribeConfigsResponseResourceConfig {
	out := kmsg.DescribeConfigsResponseResourceConfig{
		Name: s.Name, Value: new(s.Value), ReadOnly: s.ReadOnly, ConfigType: s.Type,
		Source: s.Source, IsDefault: s.Source == kmsg.ConfigSourceDefaultConfig,
	}
	if out.IsSensitive = s.Secret; s.Secret {
		out.Value = nil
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
