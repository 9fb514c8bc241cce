package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A trim is a change to a partition's first offset.
type trim struct {
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
	Status    string `json:"status"`
	Error     string `json:"error,omitempty"`
}

func topicTrimCommand(flags *clientFlags) *cobra.Command {
	var (
		before     position
		partitions []int32
		dryRun     bool
	)
	cmd := &cobra.Command{
		Use:   "trim TOPIC --before OFFSET|TIME|end",
		Short: "Delete a topic's oldest records",
		Example: `  weir topic trim logs --before -7d --dry-run
  weir topic trim logs -p 0 --before 1500
  weir topic trim logs --before end --yes     # every record`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	cmd.Flags().Var(flagOf(&before, "position", "", parsePosition), "before", "Delete what comes before this offset or time, or with end all")
	cmd.Flags().VarP(partitionsFlag(&partitions), "partitions", "p", "Trim only these partitions")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Show the new first offsets, and change nothing")
	registerYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("before") {
			return errors.New("say what to delete with --before OFFSET, TIME or end")
		}
		topic := args[0]
		var trims []trim
		err := flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) (err error) {
			trims, err = planTrims(ctx, admin, topic, partitions, before)
			return err
		})
		if err != nil {
			return err
		}
		var doomed int64
		for _, t := range trims {
			doomed += t.To - t.From
		}
		if doomed > 0 && !dryRun {
			if err := confirm(cmd, fmt.Sprintf("delete up to %d records of topic %s", doomed, topic)); err != nil {
				return err
			}
			err = flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
				return carryOutTrims(ctx, admin, topic, trims)
			})
		}
		rows := [][]string{{"PARTITION", "FROM", "TO", "STATUS"}}
		for _, t := range trims {
			rows = append(rows, cells(t.Partition, t.From, t.To, t.Status))
		}
		return cmp.Or(printResult(cmd.OutOrStdout(), flags.json, trims, rows), err)
	}
	return cmd
}

func planTrims(ctx context.Context, admin *kadm.Client, topic string, partitions []int32, before position) (trims []trim, _ error) {
	spans, err := listSpans(ctx, admin, topic)
	if err != nil {
		return nil, err
	}
	if err := keepPartitions(spans, topic, partitions); err != nil {
		return nil, err
	}
	offsets, err := before.within(ctx, admin, topic, spans)
	if err != nil {
		return nil, err
	}
	for _, partition := range sortedKeys(spans) {
		s := spans[partition]
		if before != endPosition && before.offset > s.end { // a slip of one digit must not empty it
			return nil, fmt.Errorf("partition %d ends at offset %d: choose partitions with -p, or delete all with --before end", partition, s.end)
		}
		t := trim{Partition: partition, From: s.start, To: offsets[partition], Status: "planned"}
		if t.To == t.From {
			t.Status = "unchanged"
		}
		trims = append(trims, t)
	}
	return trims, nil
}

// carryOutTrims notes each outcome in trims, and returns the first failure.
func carryOutTrims(ctx context.Context, admin *kadm.Client, topic string, trims []trim) (failure error) {
	var offsets kadm.Offsets
	for _, t := range trims {
		if t.To > t.From {
			offsets.AddOffset(topic, t.Partition, t.To, -1)
		}
	}
	results, unanswered := admin.DeleteRecords(ctx, offsets)
	for i := range trims {
		t := &trims[i]
		if t.To == t.From {
			continue
		}
		result, answered := results.Lookup(topic, t.Partition)
		err := result.Err
		if !answered {
			err = cmp.Or(unanswered, errors.New("the broker has not answered for it"))
		} else if errors.Is(err, kerr.PolicyViolation) {
			err = errors.New("its cleanup.policy lacks delete")
		}
		if t.Status = "trimmed"; err != nil {
			t.Status, t.Error = "failed", errorText(err)
			failure = cmp.Or(failure, fmt.Errorf("cannot trim %v: %w", partitionName{topic, t.Partition}, err))
		}
	}
	return failure
}
