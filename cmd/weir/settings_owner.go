package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A settingsOwner is a topic, a group or a broker, or with none of them the cluster.
type settingsOwner struct {
	Topic  *string `json:"topic,omitempty"`
	Group  *string `json:"group,omitempty"`
	Broker *int32  `json:"broker,omitempty"`
}

func (o settingsOwner) String() string {
	switch {
	case o.Topic != nil:
		return "topic " + *o.Topic
	case o.Group != nil:
		return "group " + *o.Group
	case o.Broker != nil:
		return fmt.Sprint("broker ", *o.Broker)
	}
	return "the cluster"
}

func (o settingsOwner) brokers() []int32 {
	if o.Broker == nil {
		return nil
	}
	return []int32{*o.Broker}
}

// describe returns all settings of a topic, a group or a broker, and of the cluster those that have been set.
func (o settingsOwner) describe(ctx context.Context, client *kgo.Client) (settings []kadm.Config, _ error) {
	if o.Group != nil {
		return groupSettings(ctx, client, *o.Group)
	}
	admin := kadm.NewClient(client)
	if o.Topic != nil {
		return topicSettings(ctx, admin, *o.Topic)
	}
	if o.Broker != nil {
		live, err := admin.ListBrokers(ctx)
		if err != nil {
			return nil, err
		} else if !slices.Contains(live.NodeIDs(), *o.Broker) {
			return nil, fmt.Errorf("no live broker has the id %d: weir cluster info lists them", *o.Broker)
		}
	}
	described, err := admin.DescribeBrokerConfigs(ctx, o.brokers()...)
	for _, d := range described {
		settings, err = d.Configs, cmp.Or(err, d.Err)
	}
	return settings, err
}

// alter makes all of the changes or none, or only has them checked.
func (o settingsOwner) alter(ctx context.Context, client *kgo.Client, changes []kadm.AlterConfig, onlyCheck bool) (err error) {
	var results kadm.AlterConfigsResponses
	switch admin := kadm.NewClient(client); {
	case o.Group != nil:
		return alterGroupSettings(ctx, client, *o.Group, changes, onlyCheck)
	case o.Topic != nil && onlyCheck:
		results, err = admin.ValidateAlterTopicConfigs(ctx, changes, *o.Topic)
	case o.Topic != nil:
		results, err = admin.AlterTopicConfigs(ctx, changes, *o.Topic)
	case onlyCheck:
		results, err = admin.ValidateAlterBrokerConfigs(ctx, changes, o.brokers()...)
	default:
		results, err = admin.AlterBrokerConfigs(ctx, changes, o.brokers()...)
	}
	for _, r := range results {
		err = cmp.Or(err, inBrokersWords(r.Err, r.ErrMessage))
	}
	return err
}

// topicSettings returns all of a topic's settings.
func topicSettings(ctx context.Context, admin *kadm.Client, topic string) ([]kadm.Config, error) {
	all, err := admin.DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return nil, topicError(topic, err)
	}
	described, err := all.On(topic, nil)
	if err = cmp.Or(err, described.Err); err != nil {
		return nil, topicError(topic, err)
	}
	return described.Configs, nil
}
