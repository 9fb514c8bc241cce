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

// An offsetMove is a change to a group's offset. From is -1 if it had none.
type offsetMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// A seek is what the command is to do.
type seek struct {
	group         string
	topics        []string
	target        position
	share, dryRun bool
}

func groupSeekCommand(flags *clientFlags) *cobra.Command {
	var s seek
	cmd := &cobra.Command{
		Use:   "seek GROUP --to start|end|OFFSET|TIME",
		Short: "Set where a group that has no members goes on reading",
		Long: `Set where a group that has no members goes on reading.

A share group starts afresh there: it forgets which records it has finished, and their attempts.`,
		Example: `  weir group seek billing --to -1h --dry-run
  weir group seek billing --to start --topics orders
  weir group seek workers --to end --topics jobs --share    # makes the share group`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	to := cmd.Flags().String("to", "", "Where to: start, end, an offset, or a `time` such as -1h or 2026-03-01 10:00")
	cmd.Flags().StringSliceVarP(&s.topics, "topics", "t", nil, "The `topics`; by default those in which the group has offsets")
	cmd.Flags().BoolVar(&s.share, "share", false, "If there is no such group, make a share group")
	cmd.Flags().BoolVar(&s.dryRun, "dry-run", false, "Show the new offsets, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		s.group = args[0]
		if s.target, err = parsePosition(*to); err != nil {
			return fmt.Errorf("--to %w", err)
		}
		return flags.admin(cmd.Context(), func(ctx context.Context, client *kgo.Client, admin *kadm.Client) error {
			moves, err := s.run(ctx, client, admin)
			if err != nil {
				return err
			}
			rows := [][]string{{"TOPIC", "PARTITION", "FROM", "TO"}}
			for _, m := range moves {
				rows = append(rows, cells(m.Topic, m.Partition, offsetText(m.From), m.To))
			}
			return printResult(cmd.OutOrStdout(), flags.json, moves, rows)
		})
	}
	return cmd
}

// present returns the group's offsets, and finds out whether it is a share group.
func (s *seek) present(ctx context.Context, client *kgo.Client, admin *kadm.Client) (offsets kadm.Offsets, _ error) {
	switch g, err := findGroup(ctx, admin, s.group); {
	case errors.Is(err, kerr.GroupIDNotFound):
		return nil, nil
	case err != nil:
		return nil, groupError(s.group, err)
	case g.Protocol != shareKind && s.share:
		return nil, fmt.Errorf("%q is a consumer group: leave --share out", s.group)
	case g.Protocol != shareKind:
		return committedOffsets(ctx, admin, s.group)
	}
	s.share = true
	positions, err := sharePositions(ctx, client, s.group)
	for _, p := range positions {
		offsets.AddOffset(p.Topic, p.Partition, p.Start, -1)
	}
	return offsets, err
}

func (s *seek) run(ctx context.Context, client *kgo.Client, admin *kadm.Client) (moves []offsetMove, _ error) {
	present, err := s.present(ctx, client, admin)
	if err != nil {
		return nil, err
	}
	if len(s.topics) == 0 {
		if s.topics = sortedKeys(present); len(s.topics) == 0 {
			return nil, fmt.Errorf("group %q has no offsets: name its topics with --topics", s.group)
		}
	}
	var next kadm.Offsets
	for _, topic := range distinct(s.topics) {
		spans, err := listSpans(ctx, admin, topic)
		if err != nil {
			return nil, err
		}
		offsets, err := s.target.within(ctx, admin, topic, spans)
		if err != nil {
			return nil, err
		}
		for _, partition := range sortedKeys(offsets) {
			moves = append(moves, offsetMove{topic, partition, committedAt(present, topic, partition), offsets[partition]})
			next.AddOffset(topic, partition, offsets[partition], -1)
		}
	}
	switch {
	case s.dryRun:
		return moves, nil
	case s.share:
		results, err := admin.AlterShareGroupOffsets(ctx, s.group, next)
		return moves, groupError(s.group, cmp.Or(err, results.Error()))
	}
	return moves, groupError(s.group, admin.CommitAllOffsets(ctx, s.group, next))
}
