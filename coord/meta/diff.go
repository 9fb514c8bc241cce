package meta

import (
	"maps"
	"reflect"
	"slices"

	"github.com/weir-mq/weir/internal/config"
)

// A step is the operations that must share a transaction. The store is valid after each step.
type step struct {
	ops        []Op
	unfinished string // the id of the topic that the following step goes on with
}

// diff returns the steps from a draft's base to the draft. The order is part of the format:
// deletions come before a name is used again, and a broker's record changes only after the partitions
// that change with it, so whoever sees the record has seen those too.
func diff(d *Draft) []step {
	old := d.base
	removals := diffMap(old.Removals, d.Removals, removalPath, func(r *Removal) document { return removalNode{current, *r} })

	var deletions, others []step
	for _, id := range slices.SortedFunc(maps.Keys(d.touched), func(a, b TopicID) int { return slices.Compare(a[:], b[:]) }) {
		before, after := old.TopicByID(id), d.TopicByID(id)
		switch {
		case after != nil:
			others = append(others, topicSteps(id, putTopicOps(before, after))...)
		case before != nil:
			steps := topicSteps(id, dropTopicOps(before))
			// The order to delete the data appears at the instant that the topic goes.
			if op, ok := removals[removalPath(id)]; ok {
				steps[0].ops = append(steps[0].ops, op)
				delete(removals, op.Path)
			}
			deletions = append(deletions, steps...)
		}
	}

	steps := slices.Concat(deletions, others, singleSteps(removals))
	if d.NextProducerID != old.NextProducerID {
		steps = append(steps, step{ops: []Op{putOp(producerIDsPath, true, producerIDsNode{current, d.NextProducerID})}})
	}
	settings := diffMap(old.Settings, d.Settings, brokerSettingsPath, func(v config.Values) document { return settingsNode{current, v} })
	brokers := diffMap(old.Brokers, d.Brokers, brokerPath, func(b *Broker) document { return brokerNode{current, *b} })
	steps = slices.Concat(steps, securitySteps(old.Security(), d.Security()), groupSteps(old, &d.Image), singleSteps(settings), singleSteps(brokers))
	if d.Restore != old.Restore {
		steps = append(steps, step{ops: []Op{putOp(restorePath, true, restoreNode{current, d.Restore})}})
	}
	return steps
}

// diffMap returns, by path, the operations for a map that is stored as one node for each entry.
func diffMap[K comparable, V any](before, after map[K]V, path func(K) string, doc func(V) document) map[string]Op {
	ops := map[string]Op{}
	for key, value := range after {
		if old, exists := before[key]; !exists || !reflect.DeepEqual(old, value) {
			ops[path(key)] = putOp(path(key), exists, doc(value))
		}
	}
	for key := range before {
		if _, kept := after[key]; !kept {
			ops[path(key)] = deleteOp(path(key))
		}
	}
	return ops
}

func singleSteps(ops map[string]Op) (steps []step) {
	for _, path := range slices.Sorted(maps.Keys(ops)) {
		steps = append(steps, step{ops: []Op{ops[path]}})
	}
	return steps
}

// topicSteps makes a step of each of one topic's operations.
func topicSteps(id TopicID, ops []Op) []step {
	steps := make([]step, len(ops))
	for i, op := range ops {
		steps[i].ops = []Op{op}
		if i < len(ops)-1 {
			steps[i].unfinished = FormatID(id)
		}
	}
	return steps
}

// putTopicOps writes the pages that differ, then the topic's node, which brings new partitions into
// being. before is nil for a new topic.
func putTopicOps(before, after *Topic) (ops []Op) {
	if before == nil {
		ops = append(ops, putOp(topicPath(after.ID), false, topicNode{header: current, Name: after.Name}))
	}
	for page := range pageCount(len(after.Partitions)) {
		old, partitions := pageOf(partitionsOf(before), page), pageOf(after.Partitions, page)
		if !slices.EqualFunc(old, partitions, samePartition) {
			ops = append(ops, putOp(pagePath(after.ID, page), len(old) > 0, pageNode{current, partitions}))
		}
	}
	if before == nil || !sameTopicNode(before, after) {
		ops = append(ops, putOp(topicPath(after.ID), true, topicNode{current, after.Name, len(after.Partitions), after.Settings, after.AutoReplicas}))
	}
	return ops
}

// dropTopicOps ends a topic with its first operation, and clears its nodes away with the rest.
func dropTopicOps(t *Topic) []Op {
	ops := []Op{putOp(topicPath(t.ID), true, topicNode{header: current, Name: t.Name})}
	for page := range pageCount(len(t.Partitions)) {
		ops = append(ops, deleteOp(pagePath(t.ID, page)))
	}
	return append(ops, deleteOp(topicPath(t.ID)))
}

func partitionsOf(t *Topic) []Partition {
	if t == nil {
		return nil
	}
	return t.Partitions
}

func sameTopic(a, b *Topic) bool {
	return sameTopicNode(a, b) && slices.EqualFunc(a.Partitions, b.Partitions, samePartition)
}

func sameTopicNode(a, b *Topic) bool {
	return a.Name == b.Name && a.AutoReplicas == b.AutoReplicas && len(a.Partitions) == len(b.Partitions) && maps.Equal(a.Settings, b.Settings)
}

func samePartition(a, b Partition) bool {
	return a.Version == b.Version && a.Leader == b.Leader && a.LeaderEpoch == b.LeaderEpoch &&
		slices.Equal(a.Replicas, b.Replicas) && slices.Equal(a.ISR, b.ISR)
}
