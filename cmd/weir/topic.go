package main

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func topicCommand() *cobra.Command {
	flags := new(clientFlags)
	cmd := group("topic", "Create, inspect, change and delete topics")
	flags.register(cmd)
	flags.registerJSON(cmd)
	cmd.AddCommand(topicCreateCommand(flags), topicListCommand(flags), topicDescribeCommand(flags), topicAlterCommand(flags),
		topicAddPartitionsCommand(flags), topicSetReplicationCommand(flags), topicTrimCommand(flags),
		destructive(topicDeleteCommand(flags), "delete topic %s, with every record"))
	return cmd
}

func topicCreateCommand(flags *clientFlags) *cobra.Command {
	var (
		partitions int32
		replicas   int16
		pairs      []string
	)
	cmd := &cobra.Command{
		Use:     "create TOPIC...",
		Short:   "Create topics",
		Example: "  weir topic create orders -p 6\n  weir topic create logs audit --set retention.ms=30d --set retention.bytes=10GiB",
		Args:    withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, topics []string) error {
			values, err := parsePairs(pairs)
			if err != nil {
				return err
			}
			settings := map[string]*string{}
			for name, value := range values {
				settings[name] = &value
			}
			return flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
				topics = distinct(topics)
				results, err := admin.CreateTopics(ctx, partitions, replicas, settings, topics...)
				if err != nil {
					return err
				}
				return printStatuses(cmd.OutOrStdout(), flags.json, "topic", "created", topics, func(topic string) error {
					r, err := results.On(topic, nil)
					return refused(topic, cmp.Or(err, r.Err), r.ErrMessage)
				})
			})
		},
	}
	cmd.Flags().Int32VarP(&partitions, "partitions", "p", -1, "The number of partitions; -1 takes the broker's default")
	cmd.Flags().Int16VarP(&replicas, "replicas", "r", -1, "The number of replicas; -1 leaves it to the broker, which raises it to 3 as brokers join")
	cmd.Flags().StringArrayVar(&pairs, "set", nil, "Give the topics a setting as `key=value`; may be repeated")
	return cmd
}

func topicDeleteCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "delete TOPIC...",
		Short:   "Delete topics and all their records",
		Example: "  weir topic delete scratch\n  weir topic delete a b --yes",
		Args:    withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, topics []string) error {
			return flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
				topics = distinct(topics)
				results, err := admin.DeleteTopics(ctx, topics...)
				if err != nil {
					return err
				}
				return printStatuses(cmd.OutOrStdout(), flags.json, "topic", "deleted", topics, func(topic string) error {
					r, err := results.On(topic, nil)
					return refused(topic, cmp.Or(err, r.Err), r.ErrMessage)
				})
			})
		},
	}
}

func topicListCommand(flags *clientFlags) *cobra.Command {
	type entry struct {
		Topic      string `json:"topic"`
		Partitions int    `json:"partitions"`
		Replicas   int    `json:"replicas"`
	}
	return &cobra.Command{
		Use:     "list",
		Short:   "List topics",
		Example: "  weir topic list -b broker1:9092",
		Args:    withUsage(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
				topics, err := admin.ListTopics(ctx)
				if err != nil {
					return err
				}
				entries, rows := []entry{}, [][]string{{"TOPIC", "PARTITIONS", "REPLICAS"}}
				for _, t := range topics.Sorted() {
					e := entry{t.Topic, len(t.Partitions), t.Partitions.NumReplicas()}
					entries = append(entries, e)
					rows = append(rows, []string{e.Topic, strconv.Itoa(e.Partitions), strconv.Itoa(e.Replicas)})
				}
				return printResult(cmd.OutOrStdout(), flags.json, entries, rows)
			})
		},
	}
}

// refused prefers the broker's own words for err, which may be nil.
func refused(topic string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case message != "" && !errors.Is(err, kerr.UnknownTopicOrPartition) && denied[err] == "":
		return errors.New(message)
	}
	return topicError(topic, err)
}
