package config

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Description is one setting as DescribeConfigs reports it.
type Description struct {
	Name     string
	Value    string
	Source   kmsg.ConfigSource
	Synonyms []Synonym // every value on offer: the winner first, the default last
	Type     kmsg.ConfigType
	Doc      string
	ReadOnly bool
	Secret   bool // its values are left out
}

// A Synonym is a value for a setting under the name, and in the unit, that its
// source gave it.
type Synonym struct {
	Name   string
	Value  string
	Source kmsg.ConfigSource
}

// Dynamic holds what has changed since the broker started. Either of the Values may be nil.
type Dynamic struct {
	Broker  Values // for this broker
	Cluster Values // for every broker
	// Replicas is what some defaults depend on: how many replicas the topic has in place, or
	// how many brokers the cluster has.
	Replicas int
}

// DescribeTopic describes, in the order of their names, all settings of a
// topic that has the given values of its own.
func (b *Broker) DescribeTopic(dynamic Dynamic, topic Values) []Description {
	return layers{topic, dynamic.Broker, dynamic.Cluster, b.static, max(dynamic.Replicas, 1)}.describe(topicKeys)
}

// DescribeBroker describes all of the broker's settings, in the order of their names.
func (b *Broker) DescribeBroker(dynamic Dynamic) []Description {
	all := layers{nil, dynamic.Broker, dynamic.Cluster, b.static, max(dynamic.Replicas, 1)}.describe(brokerKeys)
	for i := range all {
		all[i].ReadOnly = !brokerKeys[all[i].Name].dynamic()
	}
	return all
}

// DescribeCluster describes only the values that are set for every broker, as
// Kafka does for the broker resource with an empty name.
func DescribeCluster(cluster Values) []Description {
	return slices.DeleteFunc(layers{cluster: cluster}.describe(brokerKeys), func(d Description) bool {
		_, set := cluster[d.Name]
		return !set
	})
}

func (l layers) describe(ks keys) []Description {
	all := make([]Description, 0, len(ks))
	for _, name := range sortedNames(ks) {
		k := ks[name]
		d := Description{Name: name, Type: k.setting.rule.kind, Doc: k.setting.fullDoc()}
		candidates := l.candidates(k.setting)
		d.Value = candidates[0].canonical
		if k.scale != same {
			// A coarser unit cannot express every value, so it shows only its own.
			candidates = k.own(candidates)
			d.Value, d.Type = candidates[0].Value, kmsg.ConfigTypeInt
		}
		d.Source = candidates[0].Source
		for _, c := range candidates {
			d.Synonyms = append(d.Synonyms, c.Synonym)
		}
		if d.Secret = k.setting.secret(); d.Secret {
			d.Value, d.Synonyms = "", nil
		}
		all = append(all, d)
	}
	return all
}

// own keeps the candidates that were given under k, and the default in k's unit.
func (k key) own(candidates []candidate) []candidate {
	var def int64
	assign(&def, k.setting.def)
	return append(
		slices.DeleteFunc(candidates, func(c candidate) bool { return c.Name != k.name }),
		candidate{Synonym{k.name, strconv.FormatInt(def/k.scale, 10), kmsg.ConfigSourceDefaultConfig}, k.setting.def})
}

func (s *setting) fullDoc() string {
	if s.inert() {
		return "Has no effect. " + s.doc
	}
	return s.doc
}
