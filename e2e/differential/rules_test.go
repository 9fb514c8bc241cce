//go:build e2e

package differential

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// A rule allows one deliberate difference. docs/compatibility.md lists it by name, with the reason.
type rule struct {
	name   string
	fields string // those that it is about, apart by spaces. A final * takes in what is below one
	when   func(exchange, difference) bool
}

func (r rule) allows(x exchange, d difference) bool {
	for field := range strings.FieldsSeq(r.fields) {
		if above, wide := strings.CutSuffix(field, "*"); d.field == field || wide && strings.HasPrefix(d.field, above) {
			return r.when(x, d)
		}
	}
	return false
}

var rules = slices.Concat(logRules, adminRules, coordinatorRules, shareRules, securityRules, oldVersionRules)

var logRules = []rule{
	{"refused-log-start", "Produce.Topics.Partitions.LogStartOffset", func(_ exchange, d difference) bool {
		return d.bothRefuse() && (d.kafka == int64(-1) || d.weir == int64(-1))
	}},
	{"retry-append-time", "Produce.Topics.Partitions.LogAppendTime", func(x exchange, d difference) bool {
		batch := record.Batch(x.req.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records)
		return d.weir == int64(-1) && batch.CheckHeader() == nil && batch.ProducerID() >= 0 && !isClockReading(d.kafka)
	}},
	{"null-list", "Fetch.Topics.Partitions.AbortedTransactions", func(_ exchange, d difference) bool {
		kafka, weir := d.kafkaIn.(kmsg.FetchResponseTopicPartition), d.weirIn.(kmsg.FetchResponseTopicPartition)
		return len(weir.RecordBatches)+len(kafka.AbortedTransactions)+len(weir.AbortedTransactions) == 0
	}},
	{"aborted-beyond", "Fetch.Topics.Partitions.AbortedTransactions", func(_ exchange, d difference) bool {
		aborted, onlyKafka := d.kafka.(kmsg.FetchResponseTopicPartitionAbortedTransaction)
		batches, _ := decodeBatches(d.weirIn.(kmsg.FetchResponseTopicPartition).RecordBatches)
		return onlyKafka && (len(batches) == 0 || aborted.FirstOffset > batches[len(batches)-1].LastOffset)
	}},
	{"empty-session", "Fetch.SessionID", func(x exchange, d difference) bool {
		req := x.req.(*kmsg.FetchRequest)
		return req.SessionEpoch == 0 && len(req.Topics) == 0 && d.weir == int32(0)
	}},
	{"repeated-partition", "ListOffsets.Topics.Partitions", func(_ exchange, d difference) bool {
		return d.kafka == nil && strings.HasSuffix(d.keys[1], " again") && codeOf(d.weir) == kerr.InvalidRequest.Code
	}},
	{"deleted-max-time", "ListOffsets.Topics.Partitions.Offset ListOffsets.Topics.Partitions.Timestamp ListOffsets.Topics.Partitions.LeaderEpoch",
		func(x exchange, d difference) bool {
			found := d.kafkaIn.(kmsg.ListOffsetsResponseTopicPartition)
			return found.Timestamp >= 0 && found.Offset < listOffset(x.s.kafka, d.keys[0], found.Partition, -2)
		}},
}

var adminRules = []rule{
	{"fewer-apis", "ApiVersions.ApiKeys ApiVersions.SupportedFeatures ApiVersions.FinalizedFeatures", func(x exchange, d difference) bool {
		return succeeded(x.weir) && d.weir == nil
	}},
	{"older-versions", "ApiVersions.ApiKeys.MinVersion", func(_ exchange, d difference) bool { return d.weir == int16(0) }},
	{"fixed-features", "ApiVersions.SupportedFeatures ApiVersions.SupportedFeatures.MinVersion ApiVersions.FinalizedFeaturesEpoch", func(x exchange, _ difference) bool {
		return succeeded(x.kafka) && succeeded(x.weir)
	}},
	{"created-at-once", "Metadata.Topics.ErrorCode Metadata.Topics.TopicID Metadata.Topics.Partitions", func(x exchange, d difference) bool {
		req := x.req.(*kmsg.MetadataRequest)
		return (req.AllowAutoTopicCreation || req.Version < 4) && d.codes(kerr.UnknownTopicOrPartition, nil)
	}},
	{"own-settings", "CreateTopics.Topics.Configs DescribeConfigs.Resources.Configs", func(_ exchange, d difference) bool {
		return d.kafka == nil && len(d.keys) == 2 && slices.Contains([]string{"commit.quorum", "fsync", "fsync.interval.ms", "key.index"}, d.keys[1])
	}},
	{"min-isr-source", "CreateTopics.Topics.Configs.Source DescribeConfigs.Resources.Configs.Source DescribeConfigs.Resources.Configs.ConfigSynonyms*", func(_ exchange, d difference) bool {
		const forAll = kmsg.ConfigSourceDynamicDefaultBrokerConfig
		return d.keys[1] == "min.insync.replicas" && (d.kafka == forAll || d.kafka == int8(forAll) || d.weir == nil)
	}},
	{"default-synonym", "DescribeConfigs.Resources.Configs.ConfigSynonyms*", func(_ exchange, d difference) bool {
		type synonym = kmsg.DescribeConfigsResponseResourceConfigConfigSynonym
		if extra, ok := d.weir.(synonym); ok {
			return extra.Source == kmsg.ConfigSourceDefaultConfig
		}
		kafka, ok := d.kafkaIn.(synonym)
		return ok && kafka.Name == "log.retention.hours" && d.weirIn.(synonym).Source == kmsg.ConfigSourceDefaultConfig
	}},
	{"unknown-broker-setting", "IncrementalAlterConfigs.Resources.ErrorCode", func(x exchange, d difference) bool {
		return d.codes(nil, kerr.InvalidRequest) && strings.Contains(show(x.req), strconv.Quote(unknownSetting))
	}},
	{"topic-before-settings", "AlterConfigs.Resources.ErrorCode IncrementalAlterConfigs.Resources.ErrorCode", func(x exchange, d difference) bool {
		made := slices.ContainsFunc(x.s.topics, func(t *topic) bool { return t.name == strings.TrimSuffix(d.keys[0], " again") })
		return !made && d.bothRefuse() && d.kafka == kerr.InvalidConfig.Code
	}},
	{"malformed-first", "CreateTopics.Topics.ErrorCode", func(x exchange, d difference) bool {
		topics := x.req.(*kmsg.CreateTopicsRequest).Topics
		t := topics[slices.IndexFunc(topics, func(t kmsg.CreateTopicsRequestTopic) bool { return t.Topic == d.keys[0] })]
		misnumbered := false
		for i, a := range t.ReplicaAssignment {
			misnumbered = misnumbered || int(a.Partition) != i
		}
		return d.bothRefuse() && (misnumbered && d.weir == kerr.InvalidReplicaAssignment.Code ||
			len(t.Configs) > 0 && t.Configs[0].Value == nil && d.weir == kerr.InvalidConfig.Code)
	}},
	{"repeated-deletion", "DeleteTopics.Topics", func(_ exchange, d difference) bool {
		return d.weir == nil && strings.HasSuffix(d.keys[0], " again") && codeOf(d.kafka) == kerr.InvalidRequest.Code
	}},
	{"value-in-effect", "DescribeConfigs.Resources.Configs.Value", func(_ exchange, d difference) bool {
		return d.kafka == nil && d.keys[1] == "log.retention.ms"
	}},
	{"unknown-election", "ElectLeaders.Topics", func(x exchange, d difference) bool {
		req := x.req.(*kmsg.ElectLeadersRequest)
		return req.ElectionType > 1 && req.Topics == nil && d.kafka == nil
	}},
	{"internal-sizes", "DescribeLogDirs.Dirs.Topics.Partitions.Size", func(_ exchange, d difference) bool {
		return strings.HasPrefix(d.keys[1], "__")
	}},
}

var coordinatorRules = []rule{
	{"no-share-coordinator", "FindCoordinator.Coordinators.ErrorCode", func(x exchange, d difference) bool {
		return x.req.(*kmsg.FindCoordinatorRequest).CoordinatorType == 2 && d.codes(kerr.InvalidRequest, kerr.CoordinatorNotAvailable)
	}},
	{"retry-after-end", "Produce.Topics.Partitions.*", func(x exchange, d difference) bool {
		weir, ok := d.weirIn.(kmsg.ProduceResponseTopicPartition)
		req := x.req.(*kmsg.ProduceRequest)
		return ok && req.TransactionID != nil && weir.ErrorCode == 0 && codeOf(d.kafkaIn) != 0 && slices.ContainsFunc(x.s.topics, func(t *topic) bool {
			return (t.name == req.Topics[0].Topic || t.id == req.Topics[0].TopicID) && weir.BaseOffset < endOffset(x.s.kafka, t, weir.Partition)
		})
	}},
	{"quick-heartbeats", "ConsumerGroupHeartbeat.HeartbeatIntervalMillis", func(_ exchange, d difference) bool {
		return d.weir == int32(250) && d.kafka.(int32) > 250
	}},
}

var shareRules = []rule{
	{"group-settings", "DescribeConfigs.Resources.Configs", func(_ exchange, d difference) bool {
		return d.kafka == nil && strings.HasPrefix(d.keys[1], "share.retry.backoff.") || d.weir == nil && strings.HasPrefix(d.keys[1], "streams.")
	}},
	{"padded-number", "ListConfigResources.ConfigResources", func(x exchange, d difference) bool {
		return d.kafka == nil && strings.HasPrefix(d.keys[0], x.s.name("padded"))
	}},
	{"no-assignment-interval", "DescribeConfigs.Resources.Configs.ConfigSynonyms.Value", func(_ exchange, d difference) bool {
		return strings.HasSuffix(d.keys[1], ".assignment.interval.ms") && d.kafka == "1000" && d.weir == "0"
	}},
	{"share-counts", "DescribeShareGroupOffsets.Groups.Topics.Partitions.UnknownTags", func(_ exchange, d difference) bool {
		return reflect.ValueOf(d.kafka).IsZero()
	}},
	{"share-unnamed", "ShareFetch.ErrorCode ShareAcknowledge.ErrorCode", func(x exchange, d difference) bool {
		return d.codes(kerr.ShareSessionNotFound, kerr.InvalidRequest) && strings.Contains(show(x.req), `GroupID:""`)
	}},
	{"late-verdict", "ShareAcknowledge.Topics.Partitions.ErrorCode", func(x exchange, d difference) bool {
		return d.codes(nil, kerr.InvalidRecordState) && x.s.unheld
	}},
	{"hidden-topic-id", "AlterShareGroupOffsets.Topics.TopicID", func(_ exchange, d difference) bool {
		return d.weir == [16]byte{} && codeOf(d.weirIn.(kmsg.AlterShareGroupOffsetsResponseTopic).Partitions[0]) == kerr.TopicAuthorizationFailed.Code
	}},
	{"assigned-at-once", "ShareGroupHeartbeat.Assignment.TopicPartitions", func(x exchange, d difference) bool {
		return d.kafka == nil && strings.Contains(x.req.(*kmsg.ShareGroupHeartbeatRequest).GroupID, "unstarted")
	}},
}

var securityRules = []rule{
	{"login-out-of-turn", "SASLAuthenticate", func(x exchange, d difference) bool {
		return d.kafka == nil && codeOf(d.weir) == kerr.IllegalSaslState.Code
	}},
	{"request-amid-login", "Heartbeat", func(_ exchange, d difference) bool {
		return d.weir == nil && codeOf(d.kafka) == kerr.IllegalSaslState.Code
	}},
	{"unknown-user", "SASLAuthenticate SASLAuthenticate.ErrorCode SASLAuthenticate.SASLAuthBytes", func(x exchange, _ difference) bool {
		weir, answered := x.weir.(*kmsg.SASLAuthenticateResponse)
		return answered && !succeeded(x.kafka) && strings.HasPrefix(string(weir.SASLAuthBytes), "r=,s=") // only a challenge
	}},
	{"named-host", "CreateACLs.Results.ErrorCode", func(x exchange, d difference) bool {
		return d.codes(nil, kerr.InvalidRequest) && x.req.(*kmsg.CreateACLsRequest).Creations[strings.Count(d.keys[0], "again")].Host == "localhost"
	}},
	{"deleted-once", "DeleteACLs.Results.MatchingACLs", func(x exchange, d difference) bool {
		first := x.weir.(*kmsg.DeleteACLsResponse).Results[0].MatchingACLs
		return d.weir == nil && slices.ContainsFunc(first, func(m kmsg.DeleteACLsResponseResultMatchingACL) bool {
			return keyOf(reflect.ValueOf(m), nil) == d.keys[1]
		})
	}},
	{"both-mechanisms", "AlterUserSCRAMCredentials.Results.ErrorCode", func(x exchange, d difference) bool {
		return d.codes(kerr.DuplicateResource, nil) && d.keys[0] == x.s.name("both")
	}},
	{"byte-rates-only", "AlterClientQuotas.Entries.ErrorCode", func(x exchange, d difference) bool {
		ops := x.req.(*kmsg.AlterClientQuotasRequest).Entries[0].Ops
		return d.codes(nil, kerr.InvalidRequest) && len(ops) == 1 && !strings.HasSuffix(ops[0].Key, "_byte_rate")
	}},
}

var oldVersionRules = []rule{
	{"one-old-offset", "ListOffsets.Topics.Partitions.OldStyleOffsets", func(x exchange, d difference) bool {
		topics := x.req.(*kmsg.ListOffsetsRequest).Topics
		partitions := topics[slices.IndexFunc(topics, func(t kmsg.ListOffsetsRequestTopic) bool { return t.Topic == d.keys[0] })].Partitions
		return slices.ContainsFunc(partitions, func(p kmsg.ListOffsetsRequestTopicPartition) bool {
			return fmt.Sprint(p.Partition) == d.keys[1] && (p.Timestamp >= 0 || p.MaxNumOffsets > 1 && d.weir == nil && len(d.keys) == 3)
		})
	}},
	{"old-offsets", "OffsetCommit.Topics.Partitions.* OffsetFetch.Topics.Partitions.*", func(x exchange, d difference) bool {
		return x.req.GetVersion() == 0 && codeOf(d.kafkaIn) == kerr.UnsupportedVersion.Code
	}},
	{"old-is-default", "DescribeConfigs.Resources.Configs.IsDefault", func(x exchange, d difference) bool {
		return x.req.GetVersion() == 0 && d.weir == true
	}},
}

// codeOf returns the error code of part of an answer.
func codeOf(part any) int16 { return int16(reflect.ValueOf(part).FieldByName("ErrorCode").Int()) }

// codes says whether the structs that hold the difference have these errors.
func (d difference) codes(kafka, weir *kerr.Error) bool {
	return kerr.TypedErrorForCode(codeOf(d.kafkaIn)) == kafka && kerr.TypedErrorForCode(codeOf(d.weirIn)) == weir
}

func (d difference) bothRefuse() bool { return codeOf(d.kafkaIn) != 0 && codeOf(d.weirIn) != 0 }
