package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/human"
)

var origins = map[kmsg.ConfigSource]string{
	kmsg.ConfigSourceDynamicBrokerConfig: "broker", kmsg.ConfigSourceDynamicDefaultBrokerConfig: "cluster",
	kmsg.ConfigSourceStaticBrokerConfig: "start", kmsg.ConfigSourceDefaultConfig: "default", kmsg.ConfigSourceGroupConfig: "group",
}

// brokerOrCluster adds --broker-id, and returns a function for whose settings the command is about.
func brokerOrCluster(cmd *cobra.Command, usage string) func() settingsOwner {
	id := cmd.Flags().Int32("broker-id", 0, usage)
	return func() settingsOwner {
		if cmd.Flags().Changed("broker-id") {
			return settingsOwner{Broker: id}
		}
		return settingsOwner{}
	}
}

func clusterSettingsCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "settings",
		Short:   "Show the settings that have been altered for all brokers, or every setting of one",
		Example: "  weir cluster settings\n  weir cluster settings --broker-id 1",
		Args:    withUsage(cobra.NoArgs),
	}
	owner := brokerOrCluster(cmd, "Show every setting of the broker with this `id`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return showSettings(cmd, flags, owner()) }
	return cmd
}

func showSettings(cmd *cobra.Command, flags *clientFlags, owner settingsOwner) error {
	return flags.admin(cmd.Context(), func(ctx context.Context, client *kgo.Client, _ *kadm.Client) error {
		settings, err := owner.describe(ctx, client)
		if err != nil {
			return err
		}
		slices.SortFunc(settings, func(a, b kadm.Config) int { return strings.Compare(a.Key, b.Key) })
		entries, rows := []config.Effective{}, [][]string{{"SETTING", "ORIGIN", "VALUE"}}
		for _, s := range settings {
			e := config.Effective{Name: s.Key, Value: s.MaybeValue(), Origin: origins[s.Source]}
			entries, rows = append(entries, e), append(rows, []string{e.Name, e.Origin, human.FormatSetting(e.Name, e.Value)})
		}
		return printResult(cmd.OutOrStdout(), flags.json, entries, rows)
	})
}

func clusterAlterCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alter",
		Short:   "Change settings of all brokers, or of one, while they run",
		Example: "  weir cluster alter --set log.retention.ms=30d\n  weir cluster alter --broker-id 2 --reset follower.replication.throttled.rate",
		Args:    withUsage(cobra.NoArgs),
	}
	owner := brokerOrCluster(cmd, "Change only the broker with this `id`")
	return alterCommand(cmd, flags, func([]string) []settingsOwner { return []settingsOwner{owner()} })
}
