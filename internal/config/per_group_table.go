package config

import (
	"slices"
	"strings"
)

// perGroupTable lists the settings of a group. Their broker-level names give the defaults for all groups.
var perGroupTable = slices.Concat(
	membershipSettings("consumer", "consumer-protocol", func(g *Group) *Membership { return &g.Consumer }),
	membershipSettings("share", "share", func(g *Group) *Membership { return &g.Share }),
	between("15000", "60000", &setting{
		groupName: "share.record.lock.duration.ms", rule: intFrom(1), def: "30000",
		doc:   "How long a member has to acknowledge a record, before it is delivered again.",
		group: func(g *Group) any { return &g.Delivery.LockDuration },
	}),
	between("2", "10", &setting{
		groupName: "share.delivery.count.limit", rule: intBetween(1, 1000), def: "5",
		doc:   "The most deliveries of one record.",
		group: func(g *Group) any { return &g.Delivery.CountLimit },
	}),
	between("100", "4000", &setting{
		groupName: "share.partition.max.record.locks", rule: intBetween(1, 1_000_000), def: "2000",
		doc:   "The most records of one partition that are locked for members. A delivery may pass it to complete a batch.",
		group: func(g *Group) any { return &g.Delivery.MaxRecordLocks },
	}),
	[]*setting{
		{
			groupName: "share.auto.offset.reset", rule: offsetReset, def: "latest",
			doc: "Where a share group starts in a partition that it has not read before.",
			group: func(g *Group) any {
				return func(value string) { g.Delivery.Reset, _ = parseOffsetReset(value) }
			},
		}, {
			groupName: "share.isolation.level", rule: oneOf("read_committed", "read_uncommitted"), def: "read_uncommitted",
			doc: "With read_committed, the records of open and aborted transactions are not delivered.",
			group: func(g *Group) any {
				return func(level string) { g.Delivery.ReadCommitted = level == "read_committed" }
			},
		}, {
			groupName: "share.renew.acknowledge.enable", rule: boolean, def: "true",
			doc:   "Whether members may renew their locks.",
			group: func(g *Group) any { return &g.Delivery.Renew },
		}, {
			groupName: "share.retry.backoff.ms", name: "group.share.retry.backoff.ms", rule: intFrom(0), def: "0",
			doc:   "How long a record whose first delivery has failed waits for its second. The wait doubles with each delivery.",
			group: func(g *Group) any { return &g.Delivery.RetryBackoff },
		}, {
			groupName: "share.retry.backoff.max.ms", name: "group.share.retry.backoff.max.ms", rule: intFrom(0), def: "600000",
			doc:   "The wait at which the doubling stops.",
			group: func(g *Group) any { return &g.Delivery.RetryBackoffMax },
		}, {
			groupName: DeadLetterTopicSetting, rule: deadLetterTopic,
			doc:   "The topic for a share group's rejected and exhausted records.",
			group: func(g *Group) any { return &g.Delivery.DeadLetters.Topic },
		}, {
			groupName: "errors.deadletterqueue.copy.record.enable", rule: boolean, def: "false",
			doc:   "Whether a dead letter has the record's key and value, beside the headers that name it.",
			group: func(g *Group) any { return &g.Delivery.DeadLetters.CopyRecord },
		}, {
			name: "errors.deadletterqueue.auto.create.topics.enable", live: true, rule: boolean, def: "false",
			doc:   "Whether a dead-letter topic is created when it is first needed. It can be changed while the broker runs.",
			group: func(g *Group) any { return &g.Delivery.DeadLetters.AutoCreate },
		}, {
			name: "errors.deadletterqueue.topic.name.prefix", live: true, rule: text, def: "dlq.",
			doc:   "What the name of a dead-letter topic must start with. It can be changed while the broker runs.",
			group: func(g *Group) any { return &g.Delivery.DeadLetters.Prefix },
		},
	},
)

func membershipSettings(protocol, kind string, of func(*Group) *Membership) []*setting {
	return slices.Concat(
		between("45000", "60000", &setting{
			groupName: protocol + ".session.timeout.ms", rule: intFrom(1), def: "45000",
			doc:   "How long a member of a " + kind + " group may go without a heartbeat.",
			group: func(g *Group) any { return &of(g).SessionTimeout },
		}),
		between("5000", "15000", &setting{
			groupName: protocol + ".heartbeat.interval.ms", rule: intFrom(1), def: "5000",
			doc:   "How often such a member is told to send one. It is cut to half the session timeout.",
			group: func(g *Group) any { return &of(g).HeartbeatInterval },
		}),
		between("0", "15000", &setting{
			groupName: protocol + ".assignment.interval.ms", rule: intFrom(0), def: "0",
			doc:   "The least time between two assignments of one " + kind + " group.",
			group: func(g *Group) any { return &of(g).AssignmentInterval },
		}),
		[]*setting{{
			groupName: protocol + ".assignor.offload.enable", name: "group." + protocol + ".assignor.offload.enable", rule: boolean, def: "true",
			doc: "An assignment is always computed off the event loops, and before the heartbeat is answered.",
		}},
	)
}

// between gives a group's setting its broker-level name, and the two broker settings that bound it.
func between(low, high string, s *setting) []*setting {
	protocol, rest, _ := strings.Cut(s.groupName, ".")
	bound := func(end, word, def string) *setting {
		return &setting{
			name: "group." + protocol + "." + end + "." + rest, rule: s.rule, def: def, isBound: true,
			doc: "The " + word + " " + s.groupName + " that a group may be given.",
		}
	}
	s.name, s.low, s.high = "group."+s.groupName, bound("min", "lowest", low), bound("max", "highest", high)
	return []*setting{s, s.low, s.high}
}
