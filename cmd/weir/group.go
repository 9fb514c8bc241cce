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

func groupCommand() *cobra.Command {
	flags := new(clientFlags)
	cmd := group("group", "Inspect, rewind, set up and delete consumer groups and share groups")
	flags.register(cmd)
	flags.registerJSON(cmd)
	cmd.AddCommand(groupListCommand(flags), groupDescribeCommand(flags), groupSeekCommand(flags),
		groupSettingsCommand(flags), groupAlterCommand(flags), groupRedriveCommand(flags),
		destructive(groupDeleteCommand(flags), "delete group %s, with its offsets"))
	return cmd
}

func groupListCommand(flags *clientFlags) *cobra.Command {
	type entry struct {
		Group       string `json:"group"`
		Protocol    string `json:"protocol"`
		State       string `json:"state"`
		Coordinator int32  `json:"coordinator"`
	}
	return &cobra.Command{
		Use:     "list",
		Short:   "List groups",
		Example: "  weir group list",
		Args:    withUsage(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
				groups, err := admin.ListGroups(ctx)
				if err != nil {
					return err
				}
				entries, rows := []entry{}, [][]string{{"GROUP", "PROTOCOL", "STATE", "COORDINATOR"}}
				for _, g := range groups.Sorted() {
					entries = append(entries, entry{g.Group, g.GroupType, g.State, g.Coordinator})
					rows = append(rows, cells(g.Group, g.GroupType, g.State, g.Coordinator))
				}
				return printResult(cmd.OutOrStdout(), flags.json, entries, rows)
			})
		},
	}
}

func groupDeleteCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "delete GROUP...",
		Short:   "Delete groups that have no members, with their offsets",
		Example: "  weir group delete billing",
		Args:    withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, groups []string) error {
			return flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
				groups = distinct(groups)
				results, err := admin.DeleteGroups(ctx, groups...)
				if err != nil {
					return err
				}
				return printStatuses(cmd.OutOrStdout(), flags.json, "group", "deleted", groups, func(name string) error {
					r, err := results.On(name, nil)
					return groupError(name, cmp.Or(err, r.Err))
				})
			})
		},
	}
}

// committedOffsets returns where a group goes on reading.
func committedOffsets(ctx context.Context, admin *kadm.Client, name string) (kadm.Offsets, error) {
	fetched, err := admin.FetchOffsets(ctx, name)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return kadm.Offsets{}, nil
	}
	return fetched.Offsets(), groupError(name, cmp.Or(err, fetched.Error()))
}

// committedAt returns a group's offset in a partition, or -1.
func committedAt(offsets kadm.Offsets, topic string, partition int32) int64 {
	if offset, ok := offsets.Lookup(topic, partition); ok {
		return offset.At
	}
	return -1
}

func offsetText(offset int64) any {
	if offset < 0 {
		return "-"
	}
	return offset
}

// groupError words a broker's refusal of a request about one group. err may be nil.
func groupError(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.GroupIDNotFound):
		return fmt.Errorf("group %q does not exist: weir group list shows those that do", name)
	case errors.Is(err, kerr.NonEmptyGroup), errors.Is(err, kerr.UnknownMemberID):
		return fmt.Errorf("group %q has members: stop its consumers or workers first", name)
	}
	return fmt.Errorf("group %q: %w", name, err)
}
