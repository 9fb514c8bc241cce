package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
)

// Backup reads the metadata that a broker would use. A single node must be stopped.
func Backup(ctx context.Context, cfg Config) (snapshot *meta.Snapshot, err error) {
	err = withMetadata(ctx, cfg, false, func(store meta.Store, _ string) (err error) {
		snapshot, err = meta.TakeSnapshot(ctx, store)
		return err
	})
	return snapshot, err
}

// Restore puts a backup into the empty store that a broker would use, and has the brokers go on from
// it at their next start.
func Restore(ctx context.Context, cfg Config, backup *meta.Snapshot) error {
	return withMetadata(ctx, cfg, true, func(store meta.Store, folderCluster string) error {
		if folderCluster != "" && folderCluster != backup.ClusterID {
			return fmt.Errorf("the backup is of cluster %s, and the data folder of %s: choose that one's backup", backup.ClusterID, folderCluster)
		}
		return backup.Restore(ctx, store, time.Now())
	})
}

// RestoreInPlace has the brokers go on from whatever their store holds, which it returns. For an empty
// one it needs the cluster's id, unless a single node's folder has that.
func RestoreInPlace(ctx context.Context, cfg Config, clusterID string) (im *meta.Image, err error) {
	err = withMetadata(ctx, cfg, true, func(store meta.Store, folderCluster string) (err error) {
		if clusterID = cmp.Or(clusterID, folderCluster); folderCluster != "" && clusterID != folderCluster {
			return fmt.Errorf("the data folder belongs to cluster %s, not %s", folderCluster, clusterID)
		}
		if clusterID != "" {
			if im, err = meta.Open(ctx, store, clusterID); err != nil {
				return err
			} else if im.ClusterID != clusterID {
				return fmt.Errorf("the metadata is that of cluster %s, not %s: choose an empty store", im.ClusterID, clusterID)
			}
		}
		im, err = meta.RestoreInPlace(ctx, store, time.Now())
		return err
	})
	return im, err
}

// withMetadata calls use with the store that cfg names. If that is a single node's, it holds the
// folder's lock meanwhile, and passes the id of its cluster.
func withMetadata(ctx context.Context, cfg Config, mayCreate bool, use func(store meta.Store, folderCluster string) error) (err error) {
	settings, err := cfg.parse()
	if err != nil {
		return err
	}
	log, embedded, folderCluster := cmp.Or(cfg.Logger, slog.Default()), cfg.Metadata, ""
	if embedded == nil && settings.Cluster.ZooKeeper != "" {
		store, err := dialZooKeeper(ctx, settings, log)
		if err != nil {
			return err
		}
		if err = meta.CatchUp(ctx, store); err == nil {
			err = use(store, "")
		}
		return errors.Join(err, store.Close())
	}
	if embedded == nil {
		folder, openErr := engine.Open(engine.Options{Dir: settings.DataDir, BrokerID: engine.AnyBroker, Settings: settings.Storage, Logger: log})
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, folder.Close()) }()
		path := filepath.Join(folder.Dir(), metadataFile)
		if folder.Identity().Shared {
			return fmt.Errorf("data folder %s belongs to a cluster: pass its --zookeeper", folder.Dir())
		} else if _, err := os.Stat(path); err != nil && !mayCreate {
			return fmt.Errorf("data folder %s holds no metadata: %w", folder.Dir(), err)
		}
		if embedded, err = meta.OpenEmbedded(path); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, embedded.Close()) }()
		folderCluster = folder.Identity().ClusterID
	}
	store := embedded.Connect()
	return errors.Join(use(store, folderCluster), store.Close())
}
