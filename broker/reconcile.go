package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/weir-mq/weir/coord/member"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/replication/rules"
)

// reconcile compares the data folder with the metadata, before the broker acts on either. It refuses
// metadata that is older than the folder, and sees a pending restore through.
func (b *Broker) reconcile(ctx context.Context, store meta.Store, im *meta.Image) (_ *meta.Image, err error) {
	id := b.store.Identity()
	if id.Seen.Revision > im.Revision && b.needsMetadata() {
		return nil, b.errOlderMetadata("it is at revision %d, and the folder has seen %d", im.Revision, id.Seen.Revision)
	}
	if im.Restore.Pending {
		restorer := member.Restorer{Store: store, Settings: b.settings, Logger: b.log, Inventory: b.inventory(), Alone: !b.clustered}
		if im, err = restorer.Run(ctx, im); err != nil {
			return nil, err
		}
	}

	record := im.Brokers[id.BrokerID]
	unheard := id.Seen.Revision < im.Restore.Revision && (record == nil || record.FolderID != id.FolderID)
	if unheard && len(b.store.Logs()) > 0 && (id.Seen.Revision > im.Restore.From || id.Seen.Revision == 0) {
		return nil, fmt.Errorf("the metadata was restored without hearing of data folder %s, which is newer than the backup: "+
			"choose an empty --data-dir to do without its records, or stop every broker, run weir cluster restore --no-backup %s, and start this broker first",
			b.store.Dir(), b.storeFlag())
	}
	for _, l := range b.store.Logs() {
		name := l.Name()
		if p, exists := im.Partition(rules.ID{Topic: name.TopicID, Partition: name.Partition}); exists && leaderEpoch(l) > p.LeaderEpoch {
			return nil, b.errOlderMetadata("it has leader epoch %d for %s, and the folder has %d", p.LeaderEpoch, name, leaderEpoch(l))
		}
	}
	return im, nil
}

func leaderEpoch(l *engine.Log) int32 {
	offsets, _ := l.Offsets() // a damaged log gives what it can
	return max(offsets.LastEpoch, offsets.RecordedEpoch)
}

// inventory lists the stored logs. It must come before the broker's replicas add empty ones.
func (b *Broker) inventory() meta.Inventory {
	id := b.store.Identity()
	inventory := meta.Inventory{BrokerID: id.BrokerID, FolderID: id.FolderID, Revision: id.Seen.Revision, Brokers: id.Seen.Brokers}
	data, err := b.store.Catalog()
	if err == nil {
		err = json.Unmarshal(data, &inventory.Catalog)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		b.log.Warn("the restore must do without this folder's copy of the topics' settings and the ACLs", "error", err)
		inventory.Catalog = meta.Catalog{}
	}
	places := map[engine.TopicID]int{}
	for _, l := range slices.SortedFunc(slices.Values(b.store.Logs()), func(a, b *engine.Log) int {
		return cmp.Or(cmp.Compare(a.Name().Topic, b.Name().Topic), cmp.Compare(a.Name().Partition, b.Name().Partition))
	}) {
		name := l.Name()
		if _, listed := places[name.TopicID]; !listed {
			places[name.TopicID] = len(inventory.Topics)
			inventory.Topics = append(inventory.Topics, meta.Holding{ID: name.TopicID, Name: name.Topic, Stray: slices.Contains(id.Seen.Strays, name.TopicID)})
		}
		holding := &inventory.Topics[places[name.TopicID]]
		holding.Partitions = append(holding.Partitions, name.Partition)
		inventory.LeaderEpoch = max(inventory.LeaderEpoch, leaderEpoch(l))
	}
	return inventory
}

// needsMetadata says that the folder cannot start afresh: it has records, or other brokers may.
func (b *Broker) needsMetadata() bool {
	id := b.store.Identity()
	return id.Shared || id.ClusterID != "" && len(b.store.Logs()) > 0
}

func (b *Broker) errNoMetadata() error {
	id := b.store.Identity()
	problem := "its metadata is empty or missing: run"
	if address := b.settings.Cluster.ZooKeeper; address != "" {
		problem = fmt.Sprintf("there is no cluster at %q: check --zookeeper and its path. If the metadata is lost, run", address)
	}
	return fmt.Errorf("data folder %s belongs to cluster %s, but %s weir cluster restore FILE %s, or with no backup, weir cluster restore --no-backup --cluster-id=%[2]s %[4]s",
		b.store.Dir(), id.ClusterID, problem, b.storeFlag())
}

func (b *Broker) errOlderMetadata(format string, args ...any) error {
	return fmt.Errorf("the metadata is older than data folder %s (%s): bring the newer metadata back, or to go on from this, stop every broker and run weir cluster restore --no-backup %s",
		b.store.Dir(), fmt.Sprintf(format, args...), b.storeFlag())
}

// storeFlag names the broker's metadata store to weir cluster restore.
func (b *Broker) storeFlag() string {
	switch {
	case b.settings.Cluster.ZooKeeper != "":
		return "--zookeeper " + b.settings.Cluster.ZooKeeper
	case b.clustered:
		return "--data-dir " + filepath.Dir(b.store.Dir())
	}
	return "--data-dir " + b.store.Dir()
}
