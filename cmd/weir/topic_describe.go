package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicDescription struct {
	Topic      string                 `json:"topic"`
	Error      string                 `json:"error,omitempty"`
	ID         string                 `json:"id,omitempty"`
	Settings   map[string]string      `json:"settings,omitzero"`
	Partitions []partitionDescription `json:"partitions,omitempty"`
}

type partitionDescription struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	ISR       []int32 `json:"isr"`
	Start     int64   `json:"start"`
	End       int64   `json:"end"`
}

func topicDescribeCommand(flags *clientFlags) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "describe TOPIC...",
		Short: "Show topics' settings, partitions and offsets",
		Args:  withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, topics []string) error {
			return flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
				var (
					descriptions []topicDescription
					rows         [][]string
					failures     []error
				)
				for _, topic := range topics {
					d, err := describeTopic(ctx, admin, topic, all)
					if err != nil {
						d.Error, failures = err.Error(), append(failures, err)
					} else {
						rows = append(append(rows, nil), d.rows()...)
					}
					descriptions = append(descriptions, d)
				}
				rows = rows[min(1, len(rows)):] // blank lines go only between topics
				return cmp.Or(printResult(cmd.OutOrStdout(), flags.json, descriptions, rows), errors.Join(failures...))
			})
		},
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "Show every setting, not only the topic's own")
	return cmd
}

func describeTopic(ctx context.Context, admin *kadm.Client, topic string, allSettings bool) (topicDescription, error) {
	d := topicDescription{Topic: topic}
	metadata, err := admin.Metadata(ctx, topic)
	if err = cmp.Or(err, metadata.Topics.Error()); err != nil {
		return d, topicError(topic, err)
	}
	spans, err := listSpans(ctx, admin, topic)
	if err != nil {
		return d, err
	}
	settings, err := topicSettings(ctx, admin, topic)
	if err != nil {
		return d, err
	}
	detail := metadata.Topics[topic]
	d.ID = base64.RawURLEncoding.EncodeToString(detail.ID[:]) // as Kafka's tools print it
	d.Settings = map[string]string{}
	for _, s := range settings {
		if allSettings || s.Source == kmsg.ConfigSourceDynamicTopicConfig {
			d.Settings[s.Key] = s.MaybeValue()
		}
	}
	for _, p := range detail.Partitions.Sorted() {
		s := spans[p.Partition]
		d.Partitions = append(d.Partitions, partitionDescription{p.Partition, p.Leader, p.Replicas, p.ISR, s.start, s.end})
	}
	return d, nil
}

func (d topicDescription) rows() [][]string {
	rows := [][]string{{"Topic", d.Topic}, {"ID", d.ID}}
	for _, name := range slices.Sorted(maps.Keys(d.Settings)) {
		rows = append(rows, []string{name, d.Settings[name]})
	}
	rows = append(rows, nil, []string{"PARTITION", "LEADER", "REPLICAS", "ISR", "START", "END"})
	ids := strings.NewReplacer("[", "", "]", "", " ", ",")
	for _, p := range d.Partitions {
		var row []string
		for _, cell := range []any{p.Partition, p.Leader, p.Replicas, p.ISR, p.Start, p.End} {
			row = append(row, ids.Replace(fmt.Sprint(cell)))
		}
		rows = append(rows, row)
	}
	return rows
}
