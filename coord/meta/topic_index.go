package meta

import (
	"hash/maphash"
	"iter"
)

// indexShards leaves some 400 topics to a shard when there are 100,000.
const indexShards = 256

var shardSeed = maphash.MakeSeed()

// A topicIndex is a map in shards, which successive images share unless they differ in them. So a
// change costs a copy of one shard, and not of every topic's entry. The zero value is empty.
type topicIndex[K comparable] struct{ shards *[indexShards]*shard[K] }

type shard[K comparable] map[K]*Topic

func shardOf[K comparable](key K) int { return int(maphash.Comparable(shardSeed, key) % indexShards) }

func (x topicIndex[K]) shard(i int) *shard[K] {
	if x.shards == nil {
		return nil
	}
	return x.shards[i]
}

func (s *shard[K]) entries() map[K]*Topic {
	if s == nil {
		return nil
	}
	return *s
}

func (x topicIndex[K]) get(key K) *Topic { return x.shard(shardOf(key)).entries()[key] }

// put gives a key to a topic, or to none if t is nil. It first copies what it would otherwise
// change in base, the index that this one began as.
func (x *topicIndex[K]) put(base topicIndex[K], key K, t *Topic) {
	if x.shards == base.shards {
		if x.shards = new([indexShards]*shard[K]); base.shards != nil {
			*x.shards = *base.shards
		}
	}
	i := shardOf(key)
	if x.shards[i] == base.shard(i) {
		x.shards[i] = new(shard[K](overlay(x.shards[i].entries(), nil)))
	}
	if t == nil {
		delete(*x.shards[i], key)
	} else {
		(*x.shards[i])[key] = t
	}
}

func (x topicIndex[K]) all() iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		for i := range indexShards {
			for _, t := range x.shard(i).entries() {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// changesSince yields the old and the new topic of each key at which the two indexes differ.
func (x topicIndex[K]) changesSince(old topicIndex[K]) iter.Seq2[*Topic, *Topic] {
	return func(yield func(was, is *Topic) bool) {
		for i := range indexShards {
			if x.shard(i) == old.shard(i) {
				continue
			}
			before, after := old.shard(i).entries(), x.shard(i).entries()
			for key, was := range before {
				if after[key] == nil && !yield(was, nil) {
					return
				}
			}
			for key, is := range after {
				if was := before[key]; was != is && !yield(was, is) {
					return
				}
			}
		}
	}
}
