package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/human"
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
	Offline   []int32 `json:"offline"`
	// Start and End are -1 while there is no leader.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

func topicDescribeCommand(flags *clientFlags) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "describe TOPIC...",
		Short:   "Show topics' settings, partitions and offsets",
		Example: "  weir topic describe orders\n  weir topic describe orders --all --json",
		Args:    withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, topics []string) error {
			return flags.admin(cmd.Context(), func(ctx context.Context, client *kgo.Client, _ *kadm.Client) error {
				var (
					descriptions []topicDescription
					rows         [][]string
					failures     []error
				)
				for _, topic := range topics {
					d, err := describeTopic(ctx, client, topic, all)
					if err != nil {
						d.Error, failures = errorText(err), append(failures, err)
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

func describeTopic(ctx context.Context, client *kgo.Client, topic string, allSettings bool) (topicDescription, error) {
	d, admin := topicDescription{Topic: topic}, kadm.NewClient(client)
	metadata, err := admin.Metadata(ctx, topic)
	if err = cmp.Or(err, metadata.Topics.Error()); err != nil {
		return d, topicError(topic, err)
	}
	detail := metadata.Topics[topic]
	starts, startErr := ledOffsets(ctx, client, detail, earliestOffset)
	ends, endErr := ledOffsets(ctx, client, detail, latestOffset)
	if err := cmp.Or(startErr, endErr); err != nil {
		return d, topicError(topic, err)
	}
	settings, err := topicSettings(ctx, admin, topic)
	if err != nil {
		return d, err
	}
	d.ID = meta.FormatID(meta.TopicID(detail.ID))
	d.Settings = map[string]string{}
	for _, s := range settings {
		if allSettings || s.Source == kmsg.ConfigSourceDynamicTopicConfig {
			d.Settings[s.Key] = s.MaybeValue()
		}
	}
	for _, p := range detail.Partitions.Sorted() {
		d.Partitions = append(d.Partitions, partitionDescription{
			p.Partition, p.Leader, p.Replicas, append([]int32{}, p.ISR...), append([]int32{}, p.OfflineReplicas...), starts[p.Partition], ends[p.Partition],
		})
	}
	return d, nil
}

// The timestamps that stand for a log's ends.
const latestOffset, earliestOffset = -1, -2

// ledOffsets returns each partition's offset at a timestamp, or -1 if it has no leader. Asking about
// those too, as kadm does, would wait for one.
func ledOffsets(ctx context.Context, client *kgo.Client, topic kadm.TopicDetail, timestamp int64) (map[int32]int64, error) {
	offsets, asked := map[int32]int64{}, kmsg.ListOffsetsRequestTopic{Topic: topic.Topic}
	for index, p := range topic.Partitions {
		if offsets[index] = -1; p.Leader >= 0 {
			asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: timestamp})
		}
	}
	if len(asked.Partitions) == 0 {
		return offsets, nil
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = append(req.Topics, asked)
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			offsets[p.Partition], err = p.Offset, cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return offsets, err
}

func (d topicDescription) rows() [][]string {
	rows := [][]string{{"Topic", d.Topic}, {"ID", d.ID}}
	for _, name := range slices.Sorted(maps.Keys(d.Settings)) {
		rows = append(rows, []string{name, human.FormatSetting(name, d.Settings[name])})
	}
	rows = append(rows, nil, []string{"PARTITION", "LEADER", "REPLICAS", "ISR", "OFFLINE", "START", "END"})
	for _, p := range d.Partitions {
		rows = append(rows, cells(p.Partition, p.Leader, p.Replicas, p.ISR, p.Offline, p.Start, p.End))
	}
	return rows
}
