package controller

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

// A trace is all that the brokers know of one topic.
type trace struct {
	// Definition is that of the newest catalog that has the topic, whose revision is defined. If none
	// has it, there is only the id and the name.
	meta.Definition
	defined int64
	holders map[int32][]int32 // by partition
	// seen is the last revision at which the topic is known to have existed, or -1 for a stray.
	seen int64
	// fresh says that it was made after its holder's catalog, and every other.
	fresh bool
}

// traces returns what is known of each topic that a broker holds or that is in the newest catalog.
func (all Inventories) traces(maxPartitions int) (traces map[meta.TopicID]*trace, newest meta.Catalog) {
	traces = map[meta.TopicID]*trace{}
	brokers := slices.Sorted(maps.Keys(all))
	for _, broker := range brokers {
		catalog := all[broker].Catalog
		for _, t := range catalog.Topics {
			if old := traces[t.ID]; old == nil || old.defined < catalog.Revision {
				traces[t.ID] = &trace{Definition: t, defined: catalog.Revision, holders: map[int32][]int32{}, seen: catalog.Revision}
			}
		}
		if catalog.Revision > newest.Revision {
			newest = catalog
		}
	}
	for _, broker := range brokers {
		for _, held := range all[broker].Topics {
			t := cmp.Or(traces[held.ID], &trace{Definition: meta.Definition{ID: held.ID, Name: held.Name}, holders: map[int32][]int32{}, seen: -1})
			for _, partition := range held.Partitions {
				if config.ValidateTopicName(t.Name) == nil && partition >= 0 && int(partition) < maxPartitions {
					traces[t.ID], t.holders[partition] = t, append(t.holders[partition], broker)
					t.Partitions = max(t.Partitions, int(partition)+1)
				}
			}
			if !held.Stray {
				t.seen, t.fresh = max(t.seen, all[broker].Revision), t.fresh || t.defined == 0 && all[broker].Catalog.Revision > 0
			}
		}
	}
	maps.DeleteFunc(traces, func(_ meta.TopicID, t *trace) bool { return len(t.holders) == 0 && t.defined < newest.Revision })
	return traces, newest
}

// compareAge puts the topic first that has existed last.
func compareAge(a, b *trace) int {
	switch {
	case a.fresh && !b.fresh:
		return -1
	case b.fresh && !a.fresh:
		return 1
	}
	return cmp.Compare(b.seen, a.seen)
}

// factor is the topic's replication factor, or failing that the most copies that a partition has.
func (t *trace) factor() (most int) {
	for _, holders := range t.holders {
		most = max(most, len(holders))
	}
	return cmp.Or(t.Replicas, most)
}

// restoreTopics takes in what has happened to topics and settings since the restored metadata. New
// partitions get no replicas yet. It orders nothing deleted: a topic that any broker still holds stays,
// unless a later one has its name.
func restoreTopics(d *meta.Draft, settings *config.Broker, traces map[meta.TopicID]*trace, newest meta.Catalog) (unset []string) {
	from := d.Restore.From
	for id := range d.Removals {
		// A topic that has outlived its removal was brought back by an earlier restore.
		if t := traces[id]; t != nil && t.seen > from {
			delete(d.Removals, id)
		} else {
			delete(traces, id)
		}
	}
	if newest.Revision > from {
		clear(d.Settings)
		maps.Copy(d.Settings, newest.Settings)
		d.PutGroups(newest.Groups)
		for _, t := range slices.Collect(d.Topics()) {
			if traces[t.ID] == nil {
				d.DropTopic(t.ID)
			}
		}
	}

	named := map[meta.TopicID]bool{}
	for _, known := range slices.SortedFunc(maps.Values(traces), func(a, b *trace) int {
		return cmp.Or(compareAge(a, b), slices.Compare(a.ID[:], b.ID[:]))
	}) {
		old := d.TopicByID(known.ID)
		if old == nil && len(known.holders) == 0 && known.defined <= from {
			continue // deleted before the backup
		}
		if rival := d.Lookalike(known.Name); rival != nil && rival != old {
			if named[rival.ID] || known.seen < 0 {
				continue
			}
			d.DropTopic(rival.ID) // what is left of it is moved aside whole
		}
		t := *cmp.Or(old, &meta.Topic{ID: known.ID, Name: known.Name})
		count := max(len(t.Partitions), known.Partitions)
		switch {
		case known.defined > from, known.defined > 0 && old == nil:
			t.Settings, t.AutoReplicas = known.Settings, known.AutoReplicas
		case old == nil:
			// Any default could delete what the topic's owner meant to keep.
			keepAll := config.Values{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
			spec := shapeInternal(TopicSpec{Name: t.Name, Settings: keepAll}, settings)
			t.Settings, t.AutoReplicas, count = spec.Settings, spec.ReplicationFactor == UseDefault, max(count, int(spec.Partitions))
			unset = append(unset, t.Name)
		}
		t.Partitions = slices.Concat(t.Partitions, make([]meta.Partition, count-len(t.Partitions)))
		d.PutTopic(&t)
		named[t.ID] = true
	}
	slices.Sort(unset)
	return unset
}
