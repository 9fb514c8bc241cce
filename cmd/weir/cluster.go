package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/plan"
)

func clusterCommand() *cobra.Command {
	cmd := group("cluster", "Inspect, reshape, back up and start clusters")
	cmd.AddCommand(clusterAdoptCommand(), clusterBackupCommand(), clusterRestoreCommand(), clusterDevCommand())
	// The client's flags are not the group's: to dev, --brokers is a count.
	for _, command := range []func(*clientFlags) *cobra.Command{
		clusterInfoCommand, clusterHealthCommand, clusterSettingsCommand, clusterAlterCommand, clusterRebalanceCommand, clusterDecommissionCommand,
	} {
		flags := new(clientFlags)
		sub := command(flags)
		flags.register(sub)
		flags.registerJSON(sub)
		cmd.AddCommand(sub)
	}
	return cmd
}

func clusterRebalanceCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rebalance",
		Short:   "Even out replicas and leaders over the live brokers",
		Example: "  weir cluster rebalance --dry-run\n  weir cluster rebalance --throttle 50MiB",
		Args:    withUsage(cobra.NoArgs),
	}
	return moveCommand(cmd, flags, func([]string) (job, error) {
		return job{
			plan: func(s *clusterState) ([]plan.Move, error) {
				c := s.forPlanning()
				for i, p := range s.partitions {
					// The replicas that it would be left with might be too few to complete a move.
					c.Partitions[i].Stuck = c.Partitions[i].Stuck || 2*len(p.ISR) <= len(p.inPlace())
				}
				return plan.Rebalance(c), nil
			},
			concerns: func(partitionState) bool { return true },
			finish:   electPreferred,
			done:     "The cluster is balanced.",
		}, nil
	})
}

// electPreferred hands each partition to its preferred leader, unless that is down or out of sync.
func electPreferred(ctx context.Context, client *kgo.Client) error {
	resp, err := kmsg.NewPtrElectLeadersRequest().RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := brokerError(p.ErrorCode, p.ErrorMessage); err != nil && p.ErrorCode != kerr.PreferredLeaderNotAvailable.Code {
				return fmt.Errorf("the replicas are in place, but %s-%d does not have its preferred leader: %w", t.Topic, p.Partition, err)
			}
		}
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func clusterDecommissionCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "decommission BROKER-ID",
		Short:   "Move every replica off a broker, live or dead, for good",
		Example: "  weir cluster decommission 4",
		Args:    withUsage(cobra.ExactArgs(1)),
	}
	registerYes(cmd)
	return moveCommand(cmd, flags, func(args []string) (job, error) {
		number, err := strconv.ParseUint(args[0], 10, 31)
		if err != nil {
			return job{}, fmt.Errorf("%q is not a broker's id: weir cluster info lists them", args[0])
		}
		id := int32(number)
		return job{
			plan: func(s *clusterState) ([]plan.Move, error) {
				if !slices.ContainsFunc(s.Brokers, func(b brokerState) bool { return b.ID == id }) {
					return nil, fmt.Errorf("the cluster has no broker %d: weir cluster info lists those that it has", id)
				}
				return plan.Drain(s.forPlanning(), id)
			},
			deed: func([]plan.Move) string { return fmt.Sprintf("take broker %d out of the cluster for good", id) },
			// This follows the moves, or the controller would choose others than the plan shows.
			begin: func(ctx context.Context, client *kgo.Client) error {
				resp, err := (&kmsg.UnregisterBrokerRequest{BrokerID: id}).RequestWith(ctx, client)
				if err != nil {
					return err
				}
				return brokerError(resp.ErrorCode, resp.ErrorMessage)
			},
			concerns: func(p partitionState) bool { return slices.Contains(p.Replicas, id) },
			done:     fmt.Sprintf("Broker %d holds no replicas. Stop it if it runs, and the cluster forgets it.", id),
		}, nil
	})
}
