package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/broker"
)

// adoptTimeout bounds the wait for ZooKeeper and the copy.
const adoptTimeout = time.Minute

func clusterAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "adopt --zookeeper HOST:PORT[,...][/chroot]",
		Short:   "Make a stopped single node the first broker of a cluster",
		Long:    "Copy a stopped single node's metadata into ZooKeeper. Its records stay where they are. Settings are read as by weir serve.",
		Example: "  weir cluster adopt --data-dir /var/lib/weir --zookeeper zk1:2181/weir",
		Args:    withUsage(cobra.NoArgs),
	}
	return directCommand(cmd, storeFlags, func(d direct, _ []string) error {
		if d.settings.Cluster.ZooKeeper == "" {
			return errors.New("name the cluster's ZooKeeper with --zookeeper HOST:PORT[,...][/chroot]")
		}
		if _, err := os.Stat(d.settings.DataDir); err != nil {
			return fmt.Errorf("%w: name the single node's folder with --data-dir", err)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), adoptTimeout)
		defer cancel()
		defer showActivity(cmd, "Copying the metadata")()
		id, err := broker.Adopt(ctx, d.config)
		if err != nil {
			return err
		}
		result := struct {
			BrokerID  int32  `json:"broker_id"`
			DataDir   string `json:"data_dir"`
			ZooKeeper string `json:"zookeeper"`
		}{id, d.settings.DataDir, d.settings.Cluster.ZooKeeper}
		return d.print(result, [][]string{
			{"The metadata is now in ZooKeeper. Start this broker with its usual settings and:"},
			{fmt.Sprintf("  %s serve --broker-id %d --data-dir %s --zookeeper %s", os.Args[0], id, result.DataDir, result.ZooKeeper)},
			{"Then start more, each with the same --zookeeper, and a --broker-id and an empty --data-dir of its own."},
		})
	})
}
