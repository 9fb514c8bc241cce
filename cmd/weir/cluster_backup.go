package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/coord/meta"
)

// backupTimeout bounds the reading or writing of all metadata.
const backupTimeout = 10 * time.Minute

func clusterBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the metadata in a new file",
		Long: "Save the metadata of a cluster (--zookeeper), which may be running, or of a stopped single node (--data-dir).\n" +
			"Records are not saved. A FILE of - is standard output. Settings are read as by weir serve.",
		Example: "  weir cluster backup meta.json --zookeeper zk1:2181/weir",
		Args:    withUsage(cobra.ExactArgs(1)),
	}
	return directCommand(cmd, storeFlags, func(d direct, args []string) error {
		return d.withStore(false, func(ctx context.Context, cfg broker.Config) error {
			snapshot, err := broker.Backup(ctx, cfg)
			switch {
			case errors.Is(err, meta.ErrNoCluster):
				return fmt.Errorf("%w: check --zookeeper and its path, or --data-dir", err)
			case err != nil:
				return err
			case args[0] == "-":
				return snapshot.WriteBackup(cmd.OutOrStdout())
			}
			if err := writeNewFile(args[0], snapshot.WriteBackup); err != nil {
				return err
			}
			return d.printMetadataSummary("Saved", snapshot.Image)
		})
	})
}

func clusterRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore {FILE | --no-backup}",
		Short: "Have the brokers go on from a backup, or from older or lost metadata",
		Long: "Put a backup into an empty ZooKeeper path (--zookeeper) or a stopped single node's folder (--data-dir).\n" +
			"At their next start, the brokers add the topics and partitions that it lacks.\n" +
			"A FILE of - is standard input. Settings are read as by weir serve.",
		Example: "  weir cluster restore meta.json --zookeeper zk1:2181/weir\n  weir cluster restore --no-backup --data-dir /var/lib/weir",
	}
	noBackup := cmd.Flags().Bool("no-backup", false, "Go on from whatever the store holds, which may be old or nothing")
	clusterID := cmd.Flags().String("cluster-id", "", "With --no-backup and an empty store, the cluster's `id`, as a broker's refusal gives it")
	cmd.Args = withUsage(func(cmd *cobra.Command, args []string) error {
		if *noBackup {
			return cobra.NoArgs(cmd, args)
		}
		return cobra.ExactArgs(1)(cmd, args)
	})
	return directCommand(cmd, storeFlags, func(d direct, args []string) (err error) {
		var im *meta.Image
		if *noBackup {
			im, err = d.restoreInPlace(*clusterID)
		} else if *clusterID != "" {
			err = errors.New("--cluster-id goes with --no-backup: a backup has its own")
		} else {
			im, err = d.restoreFile(args[0])
		}
		if err != nil {
			return err
		}
		return d.printMetadataSummary("Restored", im, "Now start every broker. They serve once all have reported what they hold.")
	})
}

func (d direct) restoreInPlace(clusterID string) (im *meta.Image, err error) {
	if id, err := base64.RawURLEncoding.DecodeString(clusterID); clusterID != "" && (err != nil || len(id) != len(meta.TopicID{})) {
		return nil, fmt.Errorf("--cluster-id %q is not a cluster's id: each data folder's weir.json has it", clusterID)
	}
	err = d.withStore(true, func(ctx context.Context, cfg broker.Config) (err error) {
		im, err = broker.RestoreInPlace(ctx, cfg, clusterID)
		return err
	})
	if errors.Is(err, meta.ErrNoCluster) {
		err = fmt.Errorf("%w: restore a backup, or give --cluster-id to rebuild the metadata from the data folders alone", err)
	}
	return im, err
}

func (d direct) restoreFile(path string) (*meta.Image, error) {
	input := d.cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }() // it was only read
		input = file
	}
	backup, err := meta.ReadBackup(d.cmd.Context(), input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	err = d.withStore(true, func(ctx context.Context, cfg broker.Config) error { return broker.Restore(ctx, cfg, backup) })
	if errors.Is(err, meta.ErrOccupied) {
		err = fmt.Errorf("%w, which is left as it is: choose an empty ZooKeeper path, move the folder's .db file away, or go on from what is there with --no-backup", err)
	}
	return backup.Image, err
}

// withStore calls use with a Config that names the metadata store: ZooKeeper, or that in the folder of
// a single node or of weir cluster dev.
func (d direct) withStore(mayCreate bool, use func(context.Context, broker.Config) error) (err error) {
	cfg, settings := d.config, d.settings
	holds := func(name string) bool {
		_, err := os.Stat(filepath.Join(settings.DataDir, name))
		return err == nil
	}
	switch {
	case settings.Cluster.ZooKeeper != "":
	case !holds("."):
		return fmt.Errorf("there is no folder %s: name a cluster with --zookeeper, or a single node's folder with --data-dir", settings.DataDir)
	case holds(devMetadataFile), mayCreate && holds(filepath.Join("broker-1", "weir.json")):
		if cfg.Metadata, err = meta.OpenEmbedded(filepath.Join(settings.DataDir, devMetadataFile)); err != nil {
			return fmt.Errorf("%w: weir cluster dev must be stopped", err)
		}
		defer func() { err = errors.Join(err, cfg.Metadata.Close()) }()
	}
	ctx, cancel := context.WithTimeout(d.cmd.Context(), backupTimeout)
	defer cancel()
	defer showActivity(d.cmd, "Working on the metadata")()
	return use(ctx, cfg)
}

// writeNewFile durably makes a file that only its owner can read. It replaces none, so that a good
// backup cannot be lost to a bad one.
func writeNewFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists: choose a new name", path)
	} else if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (d direct) printMetadataSummary(verb string, im *meta.Image, advice ...string) error {
	result := struct {
		ClusterID string `json:"cluster_id"`
		Revision  int64  `json:"revision"`
		Brokers   int    `json:"brokers"`
		Topics    int    `json:"topics"`
	}{im.ClusterID, im.Revision, len(im.Brokers), im.TopicCount()}
	rows := [][]string{{fmt.Sprintf("%s revision %d of cluster %s (brokers: %d, topics: %d).", verb, im.Revision, im.ClusterID, result.Brokers, result.Topics)}}
	for _, line := range advice {
		rows = append(rows, []string{line})
	}
	return d.print(result, rows)
}
