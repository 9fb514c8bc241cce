package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/member"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/replication/rules"
)

const (
	// metadataFile holds a single node's metadata.
	metadataFile = "metadata.db"
	// joinTimeout is how long a broker tries to join, beyond one session timeout.
	joinTimeout = 30 * time.Second
	// leaveTimeout bounds a controlled shutdown.
	leaveTimeout = 15 * time.Second
)

// join makes the broker a member of its cluster, and gives its replicas their roles.
func (b *Broker) join(shared *meta.Embedded, presence meta.Presence) error {
	patience := joinTimeout + b.settings.Cluster.SessionTimeout
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	b.clustered = shared != nil || b.settings.Cluster.ZooKeeper != ""
	store, err := b.openMetadata(ctx, shared)
	if err != nil {
		return err
	}
	b.onClose(store.Close)
	im, err := b.bind(ctx, store)
	if err != nil {
		return err
	}
	if im, err = b.reconcile(ctx, store, im); err != nil {
		return err
	}
	ctx, cancel = context.WithTimeout(b.ctx, patience) // a restore may have used the last up
	defer cancel()
	witness := &witness{broker: b, store: store, hurry: make(chan struct{}, 1)}
	oldCopy, err := witness.compare(ctx, im)
	if err != nil {
		return err
	}

	self := meta.Broker{ID: b.settings.ID, Rack: b.settings.Rack, Presence: presence}
	self.FolderID = b.store.Identity().FolderID
	if self.Run, err = b.store.BeginRun(); err != nil {
		return err
	}
	b.member = member.New(member.Config{
		Store: store, Settings: b.settings, Logger: b.log, Self: self, Keys: &b.keys,
		Losses:  func(recordedRun string) controller.Losses { return b.losses(recordedRun, oldCopy) },
		OnImage: witness.apply, OnForward: b.serveForwarded, OnFailure: b.fail,
	}, im)
	b.replicas = replication.NewManager(b.store, b.settings, b.member, b.log)
	b.onClose(func() error {
		b.member.Close()
		b.replicas.Close()
		witness.finish()
		return nil
	})
	b.onClose(b.links.close)
	b.startGroups()
	b.startTransactions()
	b.startShares()
	if err := b.member.Join(ctx); err != nil {
		return err
	}
	b.replicas.ReportStrays()
	if err := b.store.ConfirmRun(); err != nil {
		return err
	}
	return witness.start(ctx, self.Run)
}

func (b *Broker) openMetadata(ctx context.Context, shared *meta.Embedded) (meta.Store, error) {
	switch id := b.store.Identity(); {
	case id.Shared && !b.clustered:
		return nil, fmt.Errorf("data folder %s belongs to a cluster: pass its --zookeeper, or choose another --data-dir", b.store.Dir())
	case id.ClusterID != "" && !id.Shared && b.clustered:
		return nil, fmt.Errorf("data folder %s belongs to a single node: run weir cluster adopt to make it the first broker of a cluster, or choose another --data-dir", b.store.Dir())
	case shared != nil:
		return shared.Connect(), nil
	case b.clustered:
		return dialZooKeeper(ctx, b.settings, b.log)
	}
	path := filepath.Join(b.store.Dir(), metadataFile)
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) && b.needsMetadata() {
		return nil, b.errNoMetadata()
	}
	embedded, err := meta.OpenEmbeddedWith(path, b.store.WithReserve)
	if err != nil {
		return nil, err
	}
	b.metadataFailed = embedded.Failed()
	b.onClose(embedded.Close)
	return embedded.Connect(), nil
}

func dialZooKeeper(ctx context.Context, settings *config.Broker, log *slog.Logger) (meta.Store, error) {
	c := &settings.Cluster
	cfg := meta.ZooKeeperConfig{
		Address: c.ZooKeeper, SessionTimeout: c.SessionTimeout, Logger: log, User: c.Digest.Name, Password: c.Digest.Password, Protect: c.SetACL,
	}
	if c.TLS {
		source, err := c.Files.Watch(log)
		if err != nil {
			return nil, fmt.Errorf("cannot set up TLS to ZooKeeper: %w", err)
		}
		cfg.TLS = func() *tls.Config { return source.Current().Client() }
	}
	return meta.DialZooKeeper(ctx, cfg)
}

// bind makes sure that the data folder and the metadata are of one cluster, and returns an image.
func (b *Broker) bind(ctx context.Context, store meta.Store) (im *meta.Image, err error) {
	if b.clustered {
		if err := meta.CatchUp(ctx, store); err != nil {
			return nil, err
		}
	}
	if !b.needsMetadata() {
		im, err = meta.Open(ctx, store, cmp.Or(b.store.Identity().ClusterID, meta.FormatID(controller.NewTopicID())))
	} else if im, err = meta.Load(ctx, store, nil); errors.Is(err, meta.ErrNoCluster) {
		return nil, b.errNoMetadata()
	}
	if err != nil {
		return nil, err
	}
	return im, b.store.Bind(im.ClusterID, b.clustered)
}

func (b *Broker) losses(recordedRun string, oldCopy bool) controller.Losses {
	topics, damaged := b.store.Losses(recordedRun)
	losses := controller.Losses{All: topics.All || oldCopy}
	for _, id := range topics.Topics {
		losses.Topics = append(losses.Topics, id)
	}
	for _, name := range damaged {
		losses.Partitions = append(losses.Partitions, rules.ID{Topic: name.TopicID, Partition: name.Partition})
	}
	return losses
}

// leave is the controlled shutdown. The broker still serves meanwhile.
func (b *Broker) leave() {
	if !b.serving.Swap(false) || !b.settings.Cluster.ControlledShutdown {
		return
	}
	ctx, cancel := context.WithTimeout(b.ctx, leaveTimeout)
	defer cancel()
	if err := b.member.Leave(ctx); err != nil {
		b.log.Warn("stopping without having handed every partition over", "error", err)
	}
}
