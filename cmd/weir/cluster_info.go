package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func clusterInfoCommand(flags *clientFlags) *cobra.Command {
	return reportCommand(flags, "info", "Show the brokers, and what each holds", printInfo)
}

func clusterHealthCommand(flags *clientFlags) *cobra.Command {
	return reportCommand(flags, "health", "Fail if anything is offline or under-replicated", printHealth)
}

func reportCommand(flags *clientFlags, use, short string, report func(w io.Writer, asJSON bool, s *clusterState) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: fmt.Sprintf("  weir cluster %s\n  weir cluster %[1]s -b broker1:9092 --json", use), Args: withUsage(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.admin(cmd.Context(), func(ctx context.Context, client *kgo.Client, _ *kadm.Client) error {
				s, err := readCluster(ctx, client)
				if err != nil {
					return err
				}
				return report(cmd.OutOrStdout(), flags.json, s)
			})
		},
	}
}

func printInfo(w io.Writer, asJSON bool, s *clusterState) error {
	info := struct {
		*clusterState
		Partitions int              `json:"partitions"`
		Moving     []partitionState `json:"moving"`
	}{s, len(s.partitions), s.where(partitionState.moving)}
	rows := [][]string{
		{"Cluster", s.ID}, cells("Controller", s.Controller), cells("Partitions", info.Partitions),
		nil, {"BROKER", "ADDRESS", "RACK", "STATE", "REPLICAS", "LEADERS"},
	}
	for _, b := range s.Brokers {
		state := "offline"
		if b.Live {
			state = "live"
		}
		if b.Decommissioned {
			state += ", decommissioned"
		}
		rows = append(rows, cells(b.ID, b.Address, cmp.Or(b.Rack, "-"), state, b.Replicas, b.Leaders))
	}
	if len(info.Moving) > 0 {
		rows = append(rows, nil, []string{"MOVING", "ADDING", "REMOVING"})
	}
	for _, p := range info.Moving {
		rows = append(rows, cells(p.partitionName, p.Adding, p.Removing))
	}
	return printResult(w, asJSON, info, rows)
}

type health struct {
	Healthy         bool             `json:"healthy"`
	OfflineBrokers  []int32          `json:"offline_brokers"`
	Offline         []partitionState `json:"offline_partitions"`
	UnderReplicated []partitionState `json:"under_replicated_partitions"`
}

func printHealth(w io.Writer, asJSON bool, s *clusterState) error {
	h := health{OfflineBrokers: []int32{}, Offline: s.where(partitionState.offline), UnderReplicated: s.where(partitionState.underReplicated)}
	for _, b := range s.Brokers {
		if !b.Live && !b.Decommissioned {
			h.OfflineBrokers = append(h.OfflineBrokers, b.ID)
		}
	}
	h.Healthy = len(h.OfflineBrokers)+len(h.Offline)+len(h.UnderReplicated) == 0
	rows := [][]string{
		cells("Healthy", h.Healthy), cells("Offline brokers", h.OfflineBrokers),
		cells("Offline partitions", len(h.Offline)), cells("Under-replicated partitions", len(h.UnderReplicated)),
	}
	ailing := s.where(func(p partitionState) bool { return p.offline() || p.underReplicated() })
	if len(ailing) > 0 {
		rows = append(rows, nil, []string{"PARTITION", "LEADER", "REPLICAS", "ISR"})
	}
	for _, p := range ailing {
		rows = append(rows, cells(p.partitionName, p.Leader, p.Replicas, p.ISR))
	}
	if err := printResult(w, asJSON, h, rows); err != nil || h.Healthy {
		return err
	}
	return fmt.Errorf("the cluster is not healthy: %d brokers offline, %d partitions offline, %d under-replicated",
		len(h.OfflineBrokers), len(h.Offline), len(h.UnderReplicated))
}
