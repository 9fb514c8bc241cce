package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
)

// Adopt moves a stopped single node's metadata into the ZooKeeper that its settings name, so
// that it can start as the first broker of a cluster with its data in place. It returns the
// broker's id. If it is interrupted, it can be run again.
func Adopt(ctx context.Context, cfg Config) (brokerID int32, err error) {
	settings, err := cfg.parse()
	if err != nil {
		return 0, err
	}
	log := cmp.Or(cfg.Logger, slog.Default())
	folder, err := engine.Open(engine.Options{Dir: settings.DataDir, BrokerID: engine.AnyBroker, Settings: settings.Storage, Logger: log})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	id, path := folder.Identity(), filepath.Join(folder.Dir(), metadataFile)
	if _, err := os.Stat(path); err != nil {
		return 0, fmt.Errorf("data folder %s holds no single node's metadata: %w", folder.Dir(), err)
	}
	if err := copyMetadata(ctx, path, settings, log); err != nil {
		return 0, err
	}
	if err := folder.Bind(id.ClusterID, true); err != nil {
		return 0, err
	}
	return id.BrokerID, os.Rename(path, path+".adopted")
}

func copyMetadata(ctx context.Context, path string, settings *config.Broker, log *slog.Logger) (err error) {
	embedded, err := meta.OpenEmbedded(path)
	if err != nil {
		return err
	}
	from := embedded.Connect()
	defer func() { err = errors.Join(err, from.Close(), embedded.Close()) }()
	to, err := dialZooKeeper(ctx, settings, log)
	if err != nil {
		return err
	}
	return errors.Join(meta.Copy(ctx, from, to), to.Close())
}
