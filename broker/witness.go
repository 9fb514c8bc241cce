package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
)

const (
	// witnessInterval bounds how far the folder or the metadata can go back unnoticed after a crash.
	witnessInterval = time.Second
	// stampTimeout keeps a store that is down from holding up the folder's record, or a stop.
	stampTimeout = time.Second
)

// A witness has the data folder and the metadata store each record how far the other has got, to be
// compared at the next start. Nothing waits for it.
//
// It also keeps the folder's catalog, for a restore.
//
// The folder's stamp rises only once the store has the one before, so the store's is the same or one less.
type witness struct {
	broker *Broker
	store  meta.Store
	run    string

	found      int64 // the store's stamp of this folder, at the start
	started    bool
	strays     []engine.TopicID
	cataloged  *meta.Image   // one that has the folder's catalog
	hurry      chan struct{} // signals that a broker has joined, which a restore must know to wait for
	progress   int64         // of the engine, at the last stamp
	owed       bool          // the store may lack the folder's stamp
	complaints rate.Sometimes
}

// compare refuses metadata that is behind the folder's stamp, and says whether the folder is behind
// the metadata's. Revisions alone do not show a rollback, once another broker has gone on from it.
func (w *witness) compare(ctx context.Context, im *meta.Image) (oldCopy bool, err error) {
	b, id := w.broker, w.broker.store.Identity()
	if !b.clustered {
		return false, nil
	}
	stamp, err := meta.ReadStamp(ctx, w.store, id.BrokerID)
	if err != nil || stamp.FolderID != id.FolderID && stamp != (meta.Stamp{}) {
		return false, err
	}
	if restored := id.Seen.Revision < im.Restore.Revision; stamp.Count < id.Seen.Stamp-1 && !restored {
		return false, b.errOlderMetadata("it has this broker's stamp %d, and the folder has %d", stamp.Count, id.Seen.Stamp)
	}
	if w.found = stamp.Count; w.found <= id.Seen.Stamp {
		return false, nil
	}
	b.log.Warn("the data folder is an old copy; it leads no partition that has other replicas until it has caught up", "folder", b.store.Dir())
	return true, nil
}

// start must follow the broker's registration, since it wipes out the signs of an old copy.
func (w *witness) start(ctx context.Context, run string) error {
	b := w.broker
	if seen := b.store.Identity().Seen; seen.Stamp < w.found {
		seen.Stamp = w.found
		if err := b.store.Remember(seen); err != nil {
			return err
		}
	}
	if w.run = run; b.clustered {
		if err := meta.SetStamp(ctx, w.store, b.settings.ID, w.stamp()); err != nil {
			return fmt.Errorf("cannot record this start in the metadata: %w", err)
		}
	}
	im, strays := b.image(), map[engine.TopicID]bool{}
	for _, l := range b.store.Logs() {
		if id := l.Name().TopicID; im.TopicByID(id) == nil {
			strays[id] = true
		}
	}
	w.started, w.strays, w.complaints.Interval = true, slices.Collect(maps.Keys(strays)), time.Minute
	b.workers.Go(func() {
		for tick := time.Tick(witnessInterval); b.ctx.Err() == nil; {
			w.record(false)
			select {
			case <-tick:
			case <-w.hurry:
			case <-b.ctx.Done():
			}
		}
	})
	return nil
}

// apply passes an image on to the broker.
func (w *witness) apply(im *meta.Image) {
	known := len(w.broker.image().Brokers)
	if w.broker.apply(im); len(im.Brokers) > known {
		select {
		case w.hurry <- struct{}{}:
		default:
		}
	}
}

// finish follows the last append, so that no copy made during the run has the last stamp.
func (w *witness) finish() {
	if w.started {
		w.record(w.broker.clustered)
	}
}

func (w *witness) record(always bool) {
	b := w.broker
	if b.store.Err() != nil {
		return
	}
	im, last, progress := b.image(), b.store.Identity().Seen, w.progress
	w.saveCatalog(im)
	w.publish()
	seen := engine.Seen{Revision: im.Revision, Brokers: slices.Sorted(maps.Keys(im.Brokers)), Strays: w.strays, Stamp: last.Stamp}
	if b.clustered && !w.owed {
		if progress = b.store.Progress(); always || progress != w.progress || seen.Revision != last.Revision {
			seen.Stamp++
		}
	}
	if seen.Revision == last.Revision && seen.Stamp == last.Stamp {
		return
	}
	if err := b.store.Remember(seen); err != nil {
		w.complain("cannot record the metadata's revision in the data folder", err)
	} else if seen.Stamp != last.Stamp {
		w.progress, w.owed = progress, true
		w.publish()
	}
}

func (w *witness) saveCatalog(im *meta.Image) {
	if w.cataloged == nil || !im.SameCatalog(w.cataloged) {
		data, err := json.Marshal(im.Catalog())
		if err == nil {
			err = w.broker.store.SaveCatalog(data)
		}
		if err != nil {
			w.complain("cannot record the topics' settings and the ACLs in the data folder", err)
			return
		}
	}
	w.cataloged = im
}

func (w *witness) publish() {
	if !w.owed {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), stampTimeout)
	defer cancel()
	err := meta.RaiseStamp(ctx, w.store, w.broker.settings.ID, w.stamp())
	if w.owed = err != nil; w.owed {
		w.complain("cannot record the data folder's progress in the metadata", err)
	}
}

func (w *witness) stamp() meta.Stamp {
	id := w.broker.store.Identity()
	return meta.Stamp{FolderID: id.FolderID, Run: w.run, Count: id.Seen.Stamp}
}

func (w *witness) complain(complaint string, err error) {
	w.complaints.Do(func() { w.broker.log.Warn(complaint, "error", err) })
}
