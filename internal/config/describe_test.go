package config

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribedValuesAreAcceptedBack(t *testing.T) {
	b := mustParse(t, nil)
	for _, d := range b.DescribeTopic(Dynamic{}, nil) {
		wantEqual(t, ValidateTopic(Values{d.Name: d.Value}), nil)
	}
	all := Values{}
	for _, d := range b.DescribeBroker(Dynamic{}) {
		all[d.Name] = d.Value
		if err := ValidateDynamic(Values{d.Name: d.Value}); (err != nil) != d.ReadOnly {
			t.Errorf("%s: read-only is %v, but a change gives %v", d.Name, d.ReadOnly, err)
		}
	}
	want := b.Topic(nil, nil)
	want.MinInsyncReplicas = 1 // described as what it comes to
	wantEqual(t, mustParse(t, all).Topic(nil, nil), want)
}

func TestDescribe(t *testing.T) {
	find := func(all []Description, name string) Description {
		return all[slices.IndexFunc(all, func(d Description) bool { return d.Name == name })]
	}
	b := mustParse(t, Values{"log.retention.hours": "1", "broker.id": "7"})
	dynamic := Dynamic{Broker: Values{"log.retention.ms": "2"}, Cluster: Values{"log.retention.ms": "3"}}
	wantEqual(t, find(b.DescribeTopic(dynamic, Values{"retention.ms": "1"}), "retention.ms").Synonyms, []Synonym{
		{"retention.ms", "1", kmsg.ConfigSourceDynamicTopicConfig},
		{"log.retention.ms", "2", kmsg.ConfigSourceDynamicBrokerConfig},
		{"log.retention.ms", "3", kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{"log.retention.hours", "1", kmsg.ConfigSourceStaticBrokerConfig},
		{"log.retention.ms", "604800000", kmsg.ConfigSourceDefaultConfig},
	})
	inherited := find(b.DescribeTopic(Dynamic{}, nil), "retention.ms")
	wantEqual(t, []any{inherited.Value, inherited.Source, inherited.Type},
		[]any{"3600000", kmsg.ConfigSourceStaticBrokerConfig, kmsg.ConfigTypeLong})
	for name, want := range map[string]string{"log.retention.hours": "1", "log.roll.hours": "168", "log.retention.ms": "2", "node.id": "7"} {
		wantEqual(t, find(b.DescribeBroker(dynamic), name).Value, want)
	}
	cluster := DescribeCluster(dynamic.Cluster)
	wantEqual(t, []any{len(cluster), cluster[0].Value}, []any{1, "3"})
}
