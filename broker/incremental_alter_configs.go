package broker

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
)

// incrementalAlterConfigs answers IncrementalAlterConfigs v0-1, for topics, groups and brokers. A resource
// takes all of its operations or none.
func (b *Broker) incrementalAlterConfigs(r *request, req *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	changes := make([]settingsChange, len(req.Resources))
	for i, res := range req.Resources {
		changes[i] = settingsChange{resource: configResource{res.ResourceType, res.ResourceName}, ops: res.Configs}
	}
	resp := req.ResponseKind().(*kmsg.IncrementalAlterConfigsResponse)
	for i, err := range b.changeSettings(r, changes, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: changes[i].resource.kind, ResourceName: changes[i].resource.name,
			ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
		})
	}
	return resp
}

type settingOp = kmsg.IncrementalAlterConfigsRequestResourceConfig

// A settingsChange is what a request does to one resource.
type settingsChange struct {
	resource configResource
	ops      []settingOp
	replace  bool // the operations start from no settings
}

// changeSettings returns the outcome of each change.
func (b *Broker) changeSettings(r *request, changes []settingsChange, validateOnly bool) []error {
	_, counts := distinctBy(changes, func(c settingsChange) configResource { return c.resource })
	return r.updateEach(len(changes), validateOnly, func(d *meta.Draft, i int) error {
		c := changes[i]
		if counts[c.resource] > 1 {
			return refusal.New(kerr.InvalidRequest, "the request names this resource more than once")
		}
		brokerID, err := c.resource.check()
		if err = cmp.Or(c.check(), err); err != nil {
			return err
		}
		edit := func(old config.Values) (config.Values, error) { return b.editSettings(c, old) }
		switch c.resource.kind {
		case kmsg.ConfigResourceTypeTopic:
			return controller.AlterTopicSettings(d, b.settings, c.resource.name, edit)
		case kmsg.ConfigResourceTypeGroupConfig:
			return controller.AlterGroupSettings(d, b.settings, c.resource.name, edit)
		default:
			return controller.AlterBrokerSettings(d, b.settings, brokerID, edit)
		}
	})
}

// check refuses a change that is malformed, whatever its resource holds.
func (c settingsChange) check() error {
	if c.resource == (configResource{kind: kmsg.ConfigResourceTypeTopic}) {
		return refusal.New(kerr.InvalidRequest, "a topic must be named; the defaults of all topics are broker settings")
	}
	seen := map[string]bool{}
	for _, op := range c.ops {
		switch {
		case seen[op.Name]:
			return refusal.New(kerr.InvalidRequest, "setting %.255q is given more than once", op.Name)
		case op.Op < kmsg.IncrementalAlterConfigOpSet || op.Op > kmsg.IncrementalAlterConfigOpSubtract:
			return refusal.New(kerr.InvalidRequest, "setting %.255q has the unknown operation %d", op.Name, op.Op)
		case op.Value == nil && op.Op != kmsg.IncrementalAlterConfigOpDelete:
			return refusal.New(kerr.InvalidRequest, "setting %.255q has no value", op.Name)
		}
		seen[op.Name] = true
	}
	return nil
}

func (b *Broker) editSettings(c settingsChange, old config.Values) (config.Values, error) {
	values := config.Values{}
	if !c.replace {
		maps.Copy(values, old)
	}
	for _, op := range c.ops {
		switch op.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			values[op.Name] = *op.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			delete(values, op.Name)
		default:
			list, isList := b.listDefault(c.resource.kind, op.Name)
			if !isList {
				return nil, refusal.New(kerr.InvalidConfig, "cannot append to or subtract from %.255q, which is not a list", op.Name)
			}
			if own, ok := values[op.Name]; ok {
				list = own
			}
			if op.Op == kmsg.IncrementalAlterConfigOpAppend && *op.Value == "" && list != "" {
				return nil, refusal.New(kerr.InvalidConfig, "cannot append an empty item to %s", op.Name)
			}
			values[op.Name] = editList(list, op)
		}
	}
	if c.resource.kind != kmsg.ConfigResourceTypeTopic {
		return values, nil
	}
	return values, keepCompacted(c.resource.name, values)
}

// listDefault returns the built-in value of a list setting. As in Kafka, that is what an edit starts
// from when the resource has no value of its own, even if it inherits another.
func (b *Broker) listDefault(kind kmsg.ConfigResourceType, name string) (list string, isList bool) {
	var settings []config.Description
	switch kind { // no setting of a group is a list
	case kmsg.ConfigResourceTypeTopic:
		settings = b.settings.DescribeTopic(config.Dynamic{}, nil)
	case kmsg.ConfigResourceTypeBroker:
		settings = b.settings.DescribeBroker(config.Dynamic{})
	}
	for _, s := range settings {
		if s.Name == name && s.Type == kmsg.ConfigTypeList {
			return s.Synonyms[len(s.Synonyms)-1].Value, true
		}
	}
	return "", false
}

func editList(list string, op settingOp) string {
	items, given := config.SplitList(list), config.SplitList(*op.Value)
	item := func(s string) string { return s }
	if op.Op == kmsg.IncrementalAlterConfigOpAppend {
		items, _ = distinctBy(append(items, given...), item)
	} else {
		_, unwanted := distinctBy(given, item)
		items = slices.DeleteFunc(items, func(s string) bool { return unwanted[s] > 0 })
	}
	return strings.Join(items, ",")
}
