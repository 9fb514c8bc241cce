package config

import (
	"math"
	"slices"
)

const (
	noRemote = "All data stays on the broker's own disk."
	noLevel  = "A batch that the broker re-encodes gets its codec's default level."
)

// topicTable lists the settings of a topic. Their broker-level names give the
// defaults for all topics, and can be changed while the broker runs.
var topicTable = []*setting{
	{
		topicName: "fsync", name: "log.fsync", flag: "fsync", rule: oneOf(fsyncNames...), def: "always",
		doc: "When appends are synced. Under always, an acknowledged record survives a power cut; under the others, only a crash of the broker.",
		topic: func(t *Topic) any {
			return func(name string) { t.Fsync = Fsync(slices.Index(fsyncNames, name)) }
		},
	}, {
		topicName: "fsync.interval.ms", name: "log.fsync.interval.ms", rule: intFrom(1), def: "1000",
		doc:   "The time between syncs under fsync=interval.",
		topic: func(t *Topic) any { return &t.FsyncIntervalMs },
	}, {
		topicName: "flush.messages", name: "log.flush.interval.messages", rule: longFrom(1), def: maxLong,
		doc:   "Also sync after this many records. It never takes a sync away.",
		topic: func(t *Topic) any { return &t.FlushMessages },
	}, {
		topicName: "flush.ms", name: "log.flush.interval.ms", rule: longFrom(0), def: maxLong,
		synonyms: []synonym{{"log.flush.scheduler.interval.ms", same}},
		doc:      "Also sync within this time of an append. It never takes a sync away.",
		topic:    func(t *Topic) any { return &t.FlushMs },
	}, {
		topicName: "cleanup.policy", name: "log.cleanup.policy", def: "delete",
		rule: listOf("a list of delete and compact", "delete|compact"),
		doc:  "With delete, retention applies. With compact, records need keys, and in time only the latest of each key is kept.",
		topic: func(t *Topic) any {
			return func(list string) {
				policies := SplitList(list)
				t.Delete, t.Compact = slices.Contains(policies, "delete"), slices.Contains(policies, "compact")
			}
		},
	}, {
		topicName: "retention.ms", name: "log.retention.ms", rule: longFrom(-1), def: "604800000",
		synonyms: []synonym{{"log.retention.minutes", minutes}, {"log.retention.hours", hours}},
		doc:      "Delete a segment whose newest record is older than this; -1 sets no limit.",
		topic:    func(t *Topic) any { return &t.RetentionMs },
	}, {
		topicName: "retention.bytes", name: "log.retention.bytes", rule: longFrom(math.MinInt64), def: "-1",
		doc:   "Delete a partition's oldest segments while this many bytes remain without them; -1 sets no limit.",
		topic: func(t *Topic) any { return &t.RetentionBytes },
	}, {
		topicName: "delete.retention.ms", name: "log.cleaner.delete.retention.ms", rule: longFrom(0), def: "86400000",
		doc:   "How long a tombstone stays after its first compaction, and a transaction marker after the last of its records.",
		topic: func(t *Topic) any { return &t.DeleteRetentionMs },
	}, {
		topicName: "min.compaction.lag.ms", name: "log.cleaner.min.compaction.lag.ms", rule: longFrom(0), def: "0",
		doc:   "Compact no segment whose newest record is younger than this.",
		topic: func(t *Topic) any { return &t.MinCompactionLagMs },
	}, {
		topicName: "max.compaction.lag.ms", name: "log.cleaner.max.compaction.lag.ms", rule: longFrom(1), def: maxLong,
		doc:   "Roll and compact a segment whose first record is older than this, however little is dirty.",
		topic: func(t *Topic) any { return &t.MaxCompactionLagMs },
	}, {
		topicName: "min.cleanable.dirty.ratio", name: "log.cleaner.min.cleanable.ratio", rule: ratio, def: "0.5",
		doc:   "Compact a partition when more than this share of its sealed bytes has never been compacted.",
		topic: func(t *Topic) any { return fraction(&t.MinCleanableRatio) },
	}, {
		topicName: "segment.bytes", name: "log.segment.bytes", rule: intFrom(1 << 20), def: "1073741824",
		doc:   "Start a new segment at this size.",
		topic: func(t *Topic) any { return &t.SegmentBytes },
	}, {
		topicName: "segment.ms", name: "log.roll.ms", rule: longFrom(1), def: "604800000",
		synonyms: []synonym{{"log.roll.hours", hours}},
		doc:      "Start a new segment at this age.",
		topic:    func(t *Topic) any { return &t.SegmentMs },
	}, {
		topicName: "segment.jitter.ms", name: "log.roll.jitter.ms", rule: longFrom(0), def: "0",
		synonyms: []synonym{{"log.roll.jitter.hours", hours}},
		doc:      "Take up to this much off segment.ms, so that partitions do not all roll at once.",
		topic:    func(t *Topic) any { return &t.SegmentJitterMs },
	}, {
		topicName: "segment.index.bytes", name: "log.index.size.max.bytes", rule: intFrom(4), def: "10485760",
		doc:   "Start a new segment when an index reaches this size.",
		topic: func(t *Topic) any { return &t.SegmentIndexBytes },
	}, {
		topicName: "index.interval.bytes", name: "log.index.interval.bytes", rule: intFrom(0), def: "4096",
		doc:   "The log bytes between index entries.",
		topic: func(t *Topic) any { return &t.IndexIntervalBytes },
	}, {
		topicName: "key.index", name: "log.key.index", rule: boolean, def: "false",
		doc:   "Keep an index of the records' keys, for weir find. It takes up to 8 bytes a record.",
		topic: func(t *Topic) any { return &t.KeyIndex },
	}, {
		topicName: "max.message.bytes", name: "message.max.bytes", rule: intFrom(0), def: "1048588",
		doc:   "The largest record batch, after compression.",
		topic: func(t *Topic) any { return &t.MaxMessageBytes },
	}, {
		topicName: "compression.type", name: "compression.type", def: "producer",
		rule:  oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"),
		doc:   "The codec of stored batches; producer keeps each as it arrives.",
		topic: func(t *Topic) any { return &t.Compression },
	}, {
		topicName: "message.timestamp.type", name: "log.message.timestamp.type", def: "CreateTime",
		rule: oneOf("CreateTime", "LogAppendTime"),
		doc:  "Whether records carry the producer's time or the broker's.",
		topic: func(t *Topic) any {
			return func(name string) { t.LogAppendTime = name == "LogAppendTime" }
		},
	}, {
		topicName: "message.timestamp.before.max.ms", name: "log.message.timestamp.before.max.ms", rule: longFrom(0), def: maxLong,
		doc:   "Refuse a record whose CreateTime is further than this behind the broker's clock.",
		topic: func(t *Topic) any { return &t.TimestampBeforeMaxMs },
	}, {
		topicName: "message.timestamp.after.max.ms", name: "log.message.timestamp.after.max.ms", rule: longFrom(0), def: "3600000",
		doc:   "Refuse a record whose CreateTime is further than this ahead of the broker's clock.",
		topic: func(t *Topic) any { return &t.TimestampAfterMaxMs },
	}, {
		topicName: "min.insync.replicas", name: "min.insync.replicas", rule: intFrom(1), def: "0", fitted: DefaultMinISR,
		doc:   "The fewest replicas that a record may commit on, or all if there are fewer. Unset, it is 2 with three replicas or more in place, and else 1.",
		topic: func(t *Topic) any { return &t.MinInsyncReplicas },
	}, {
		topicName: "commit.quorum", name: "commit.quorum", rule: oneOf("isr", "majority"), def: "isr",
		doc: "Who must have a record for it to commit: every replica in sync, or the leader and enough followers to make a majority.",
		topic: func(t *Topic) any {
			return func(name string) { t.MajorityCommit = name == "majority" }
		},
	}, {
		topicName: "unclean.leader.election.enable", name: "unclean.leader.election.enable", rule: boolean, def: "false",
		doc:   "When no replica is known to have every committed record, let the best live one lead. That can lose records.",
		topic: func(t *Topic) any { return &t.UncleanLeaderElection },
	}, {
		name: "follower.replication.throttled.rate", live: true, rule: longFrom(1), def: "104857600",
		doc:   "Bytes a second at which this broker's new replicas catch up, on top of what producers add meanwhile. Kafka's default is no limit.",
		topic: func(t *Topic) any { return &t.FollowerThrottle },
	}, {
		name: "leader.replication.throttled.rate", live: true, rule: longFrom(1), def: maxLong,
		doc:   "The same limit for each broker that copies new replicas from this one.",
		topic: func(t *Topic) any { return &t.LeaderThrottle },
	}, {
		topicName: "follower.replication.throttled.replicas", rule: replicaList,
		doc: "With *, the throttle covers every replica that is out of sync. Those that a reassignment adds are covered whatever this lists.",
		topic: func(t *Topic) any {
			return func(list string) { t.ThrottleAll = list == "*" }
		},
	}, {
		topicName: "errors.deadletterqueue.group.enable", rule: boolean, def: "false",
		doc:   "Whether share groups may write their dead letters to the topic.",
		topic: func(t *Topic) any { return &t.DeadLetters },
	},

	// Tools send these, so they are checked, stored and described, with no effect.
	{
		topicName: "compression.gzip.level", name: "compression.gzip.level", def: "-1", doc: noLevel,
		rule: intBetween(-1, 9).refusing("0", "must be -1, or from 1 to 9"),
	},
	{topicName: "compression.lz4.level", name: "compression.lz4.level", rule: intBetween(1, 17), def: "9", doc: noLevel},
	{topicName: "compression.zstd.level", name: "compression.zstd.level", rule: intBetween(-131072, 22), def: "3", doc: noLevel},
	{
		topicName: "max.decompressed.message.bytes", name: "max.decompressed.message.bytes", rule: intFrom(1), def: "2147483639",
		doc: "The broker's max.decompressed.batch.bytes is the limit.",
	},
	{
		topicName: "file.delete.delay.ms", name: "log.segment.delete.delay.ms", rule: longFrom(0), def: "60000",
		doc: "A deleted segment needs no delay: reads that have begun keep it open.",
	},
	{topicName: "preallocate", name: "log.preallocate", rule: boolean, def: "false", doc: "A segment's size is always that of its data."},
	{topicName: "leader.replication.throttled.replicas", rule: replicaList, doc: "follower.replication.throttled.replicas decides what is throttled."},
	{
		topicName: "remote.storage.enable", def: "false", doc: noRemote,
		rule: boolean.refusing("true", "Weir has no remote storage: all data stays on the broker's own disk"),
	},
	{topicName: "local.retention.ms", name: "log.local.retention.ms", rule: longFrom(-2), def: "-2", doc: noRemote},
	{topicName: "local.retention.bytes", name: "log.local.retention.bytes", rule: longFrom(-2), def: "-2", doc: noRemote},
	{topicName: "remote.copy.lag.ms", name: "log.remote.copy.lag.ms", rule: longFrom(-1), def: "0", doc: noRemote},
	{topicName: "remote.copy.lag.bytes", name: "log.remote.copy.lag.bytes", rule: longFrom(-1), def: "-1", doc: noRemote},
	{topicName: "remote.log.copy.disable", rule: boolean, def: "false", doc: noRemote},
	{topicName: "remote.log.delete.on.disable", rule: boolean, def: "false", doc: noRemote},
}
