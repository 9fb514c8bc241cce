package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/coord/plan"
	"github.com/weir-mq/weir/replication/rules"
)

func topicAlterCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alter TOPIC...",
		Short:   "Change topics' settings",
		Example: "  weir topic alter logs --set retention.ms=30d --set segment.bytes=256MiB\n  weir topic alter logs --reset retention.ms",
		Args:    withUsage(cobra.MinimumNArgs(1)),
	}
	return alterCommand(cmd, flags, func(topics []string) (owners []settingsOwner) {
		for _, topic := range distinct(topics) {
			owners = append(owners, settingsOwner{Topic: &topic})
		}
		return owners
	})
}

func topicAddPartitionsCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "add-partitions TOPIC COUNT",
		Short:   "Give a topic so many more partitions",
		Long:    "Give a topic so many more partitions. Records stay where they are, so a key's later records may go to another partition than its earlier ones.",
		Example: "  weir topic add-partitions orders 3",
		Args:    withUsage(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			topic := args[0]
			count, err := strconv.ParseUint(args[1], 10, 30)
			if err != nil || count == 0 {
				return fmt.Errorf("%q is not a number of partitions to add", args[1])
			}
			return flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
				topics, err := admin.ListTopicsWithInternal(ctx, topic)
				if err = cmp.Or(err, topics.Error()); err != nil {
					return topicError(topic, err)
				}
				had := len(topics[topic].Partitions)
				result := struct {
					Topic string `json:"topic"`
					From  int    `json:"from"`
					To    int    `json:"to"`
				}{topic, had, had + int(count)}
				results, err := admin.UpdatePartitions(ctx, result.To, topic)
				if err := refused(topic, cmp.Or(err, results[topic].Err), results[topic].ErrMessage); err != nil {
					return err
				}
				return printResult(cmd.OutOrStdout(), flags.json, result, [][]string{{fmt.Sprintf("Topic %s had %d partitions, and now has %d.", topic, had, result.To)}})
			})
		},
	}
}

func topicSetReplicationCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set-replication TOPIC REPLICAS",
		Short:   "Change a topic's replication factor",
		Example: "  weir topic set-replication orders 3 --throttle 50MiB",
		Args:    withUsage(cobra.ExactArgs(2)),
	}
	registerYes(cmd)
	return moveCommand(cmd, flags, func(args []string) (job, error) {
		topic := args[0]
		factor, err := strconv.Atoi(args[1])
		if err != nil || factor < 1 || factor > rules.MaxReplicas {
			return job{}, fmt.Errorf("the number of replicas must be from 1 to %d, not %q", rules.MaxReplicas, args[1])
		}
		ofTopic := func(p partitionState) bool { return p.Topic == topic }
		return job{
			plan: func(s *clusterState) ([]plan.Move, error) {
				if len(s.where(ofTopic)) == 0 {
					return nil, topicError(topic, kerr.UnknownTopicOrPartition)
				}
				return plan.Resize(s.forPlanning(), topic, factor)
			},
			deed: func(moves []plan.Move) string {
				if !slices.ContainsFunc(moves, func(m plan.Move) bool { return len(m.To) < len(m.From) }) {
					return ""
				}
				return fmt.Sprintf("delete replicas of topic %s, leaving %d of each partition", topic, factor)
			},
			concerns: ofTopic,
			done:     fmt.Sprintf("The replication factor of %s is %d.", printable(topic), factor),
		}, nil
	})
}
