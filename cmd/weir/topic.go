package main

import (
	"cmp"
	"context"
	"errors"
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

func topicCommand() *cobra.Command {
	flags := new(clientFlags)
	cmd := group("topic", "Create, inspect, change and delete topics")
	flags.register(cmd)
	flags.registerJSON(cmd)
	cmd.AddCommand(topicCreateCommand(flags), topicListCommand(flags), topicDescribeCommand(flags), topicDeleteCommand(flags),
		topicSetReplicationCommand(flags))
	return cmd
}

func topicCreateCommand(flags *clientFlags) *cobra.Command {
	var (
		partitions int32
		replicas   int16
		pairs      []string
	)
	cmd := &cobra.Command{
		Use:   "create TOPIC...",
		Short: "Create topics",
		Args:  withUsage(cobra.MinimumNArgs(1)),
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
		Use:   "delete TOPIC...",
		Short: "Delete topics and all their records",
		Args:  withUsage(cobra.MinimumNArgs(1)),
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

func topicSetReplicationCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set-replication TOPIC REPLICAS",
		Short: "Change a topic's replication factor",
		Args:  withUsage(cobra.ExactArgs(2)),
	}
	m := newMover(cmd, flags)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		topic := args[0]
		factor, err := strconv.Atoi(args[1])
		if err != nil || factor < 1 || factor > rules.MaxReplicas {
			return fmt.Errorf("the number of replicas must be from 1 to %d, not %q", rules.MaxReplicas, args[1])
		}
		ofTopic := func(p partitionState) bool { return p.Topic == topic }
		return m.run(job{
			plan: func(s *clusterState) ([]plan.Move, error) {
				if len(s.where(ofTopic)) == 0 {
					return nil, topicError(topic, kerr.UnknownTopicOrPartition)
				}
				return plan.Resize(s.forPlanning(), topic, factor)
			},
			concerns: ofTopic,
			done:     fmt.Sprintf("The replication factor of %s is %d.", printable(topic), factor),
		})
	}
	return cmd
}

func topicListCommand(flags *clientFlags) *cobra.Command {
	type entry struct {
		Topic      string `json:"topic"`
		Partitions int    `json:"partitions"`
		Replicas   int    `json:"replicas"`
	}
	return &cobra.Command{
		Use:   "list",
		Short: "List topics",
		Args:  withUsage(cobra.NoArgs),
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

// distinct drops repeats, for which a broker would refuse the name altogether.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeat := seen[name]
		seen[name] = true
		return repeat
	})
}

// refused prefers the broker's own words for err, which may be nil.
func refused(topic string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case message != "" && !errors.Is(err, kerr.UnknownTopicOrPartition) && !errors.Is(err, kerr.TopicAuthorizationFailed):
		return errors.New(message)
	}
	return topicError(topic, err)
}
