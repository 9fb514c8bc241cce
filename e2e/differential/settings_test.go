//go:build e2e

package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Each row is a setting's name and values for it, of which the first is valid.
var (
	topicSettings = [][]string{
		{"retention.ms", "86400000", "-1", "-2", " 5000 ", "+7", "007", "1e3", "", "9223372036854775808"},
		{"retention.bytes", "1000000", "-1", "-5", "x"},
		{"cleanup.policy", "compact", "delete", "compact,delete", "delete, compact", "delete,delete", "", "Compact", "shred"},
		{"compression.type", "zstd", "producer", "uncompressed", "none", "GZIP"},
		{"max.message.bytes", "2000", "0", "-1", "2147483648"},
		{"message.timestamp.type", "LogAppendTime", "CreateTime", "createtime"},
		{"min.insync.replicas", "2", "1", "0"},
		{"segment.bytes", "2097152", "1048576", "1.5"},
		{"segment.ms", "3600000", "1", "0"},
		{"min.cleanable.dirty.ratio", "0.25", "1", ".5", "1.1", "-0.1"},
		{"min.compaction.lag.ms", "5000", "0", "-1"},
		{"max.compaction.lag.ms", "9000", "1000", "0"},
		{"unclean.leader.election.enable", "true", "FALSE", "yes"},
		{"leader.replication.throttled.replicas", "0:1", "*", "0:1,1:1", "", "1"},
	}
	brokerSettings = [][]string{
		{"log.retention.ms", "86400000", "-1", "x"},
		{"message.max.bytes", "2000000", "-1"},
		{"log.cleanup.policy", "compact", "compact,delete", "shred"},
		{"compression.type", "lz4", "none"},
		{"auto.create.topics.enable", "false"}, // fixed while the broker runs
	}
	groupSettings = [][]string{
		{"share.record.lock.duration.ms", "20000", "15000", "14999", "60001", "+17000", "x"},
		{"share.delivery.count.limit", "3", "2", "1", "10", "11"},
		{"share.partition.max.record.locks", "100", "99", "4000", "4001"},
		{"share.auto.offset.reset", "earliest", "latest", "Earliest", "none", "by_duration:PT1H", "by_duration:p1dt1.5s", "by_duration:-PT1H", "by_duration:P1M", "by_duration"},
		{"share.isolation.level", "read_committed", "read_uncommitted", "READ_COMMITTED", ""},
		{"share.renew.acknowledge.enable", "false", "TRUE", "no"},
		{"share.session.timeout.ms", "50000", "44999", "600001"},
		{"share.heartbeat.interval.ms", "6000", "4999", "15001"},
		{"share.assignment.interval.ms", "100", "0", "-1", "15001"},
		{"consumer.session.timeout.ms", "50000", "44999", "600001"},
		{"consumer.heartbeat.interval.ms", "6000", "4999", "15001"},
		{"consumer.assignor.offload.enable", "true", "1"},
		{"errors.deadletterqueue.topic.name", "dlq.jobs", "", "__jobs", "jobs"},
		{"errors.deadletterqueue.copy.record.enable", "true", "yes"},
	}
)

const unknownSetting = "no.such.setting"

func (s *sequence) setting(table [][]string) (name string, value *string) {
	row := mostly(s, pick(s, table...), []string{unknownSetting, "1"})
	return row[0], mostly(s, new(pick(s, row[1], pick(s, row[1:]...))), new(pick(s, row[1:]...)), nil)
}

func (s *sequence) topicSetting() (name string, value *string) { return s.setting(topicSettings) }

type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// A settingsPlay changes and describes the settings of one kind of resource.
type settingsPlay struct {
	*sequence
	table    [][]string
	resource func() resource
}

func playTopicSettings(s *sequence) {
	s.createTopic(1)
	s.createTopic(1, "retention.ms", "1000000", "cleanup.policy", "compact")
	p := settingsPlay{s, topicSettings, func() resource {
		return resource{kmsg.ConfigResourceTypeTopic, mostly(s, s.anyTopic().name, "")}
	}}
	if s.rig.old { // it has other rules for values
		s.run(20, p.describe)
		return
	}
	s.run(100, p.describe, p.describe, p.alter, p.alterIncrementally, p.alterIncrementally)
}

func playGroupSettings(s *sequence) {
	p := settingsPlay{s, groupSettings, func() resource {
		return resource{kmsg.ConfigResourceTypeGroupConfig, mostly(s, s.name("group"), s.name("any text/é"), "")}
	}}
	s.run(100, p.describe, p.describe, p.alter, p.alterIncrementally, p.alterIncrementally, p.alterIncrementally)
	s.run(30, p.list, p.list, p.alterIncrementally)

	// Kafka does not apply a number with spaces around it, so that goes to a group of its own.
	p.resource = func() resource { return resource{kmsg.ConfigResourceTypeGroupConfig, s.name("padded")} }
	s.require(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: s.name("padded"),
		Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "share.record.lock.duration.ms", Value: new(" 16000 ")}},
	}}})
	s.run(4, p.describe)
	s.require(&kmsg.ListConfigResourcesRequest{Version: 1})
}

func playBrokerSettings(s *sequence) {
	t := s.createTopic(1)
	brokers := settingsPlay{s, brokerSettings, func() resource {
		return resource{kmsg.ConfigResourceTypeBroker, mostly(s, pick(s, "", "1"), "7", "one")}
	}}
	heir := settingsPlay{s, topicSettings, func() resource { return resource{kmsg.ConfigResourceTypeTopic, t.name} }}
	s.run(100, brokers.describe, heir.describe, brokers.alterIncrementally, brokers.alterIncrementally)

	reset := deal[kmsg.IncrementalAlterConfigsRequest](s)
	for _, name := range []string{"", "1"} {
		res := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: name}
		for _, row := range brokerSettings[:len(brokerSettings)-1] {
			res.Configs = append(res.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: row[0], Op: kmsg.IncrementalAlterConfigOpDelete})
		}
		reset.Resources = append(reset.Resources, res)
	}
	s.probe(reset)
	s.run(20, brokers.describe)
}

func (p settingsPlay) describe() {
	req := deal[kmsg.DescribeConfigsRequest](p.sequence)
	req.IncludeSynonyms, req.IncludeDocumentation = p.oneIn(2), p.oneIn(2)
	for _, res := range some(p.sequence, 2, p.resource) {
		described := kmsg.DescribeConfigsRequestResource{ResourceType: res.kind, ResourceName: res.name}
		// The brokers have few of their own settings in common, and Kafka 3.9 has other topic settings.
		if res.kind == kmsg.ConfigResourceTypeBroker || p.rig.old || p.oneIn(2) {
			described.ConfigNames = some(p.sequence, 4, func() string {
				name, _ := p.setting(p.table)
				return name
			})
		}
		req.Resources = append(req.Resources, described)
	}
	p.probe(req)
}

func (p settingsPlay) list() {
	req := deal[kmsg.ListConfigResourcesRequest](p.sequence)
	req.ResourceTypes = some(p.sequence, 3, func() int8 { return mostly(p.sequence, pick[int8](p.sequence, 2, 4, 8, 16, 32), 0, 99) })[1:]
	p.probe(req)
}

func (p settingsPlay) alter() {
	req := deal[kmsg.AlterConfigsRequest](p.sequence)
	req.ValidateOnly = p.oneIn(5)
	for _, res := range slices.Compact(some(p.sequence, 2, p.resource)) { // Kafka never answers if one comes twice
		altered := kmsg.AlterConfigsRequestResource{ResourceType: res.kind, ResourceName: res.name}
		for range p.IntN(3) {
			name, value := p.setting(p.table)
			altered.Configs = append(altered.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: value})
		}
		req.Resources = append(req.Resources, altered)
	}
	p.probe(req)
}

func (p settingsPlay) alterIncrementally() {
	req := deal[kmsg.IncrementalAlterConfigsRequest](p.sequence)
	req.ValidateOnly = p.oneIn(5)
	for _, res := range mostly(p.sequence, []resource{p.resource()}, some(p.sequence, 3, p.resource)) {
		req.Resources = append(req.Resources, kmsg.IncrementalAlterConfigsRequestResource{
			ResourceType: res.kind, ResourceName: res.name,
			Configs: some(p.sequence, 2, func() kmsg.IncrementalAlterConfigsRequestResourceConfig {
				name, value := p.setting(p.table)
				if name == unknownSetting && res.kind == kmsg.ConfigResourceTypeBroker {
					req.ValidateOnly = true // or Kafka would keep it
				}
				return kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: value, Op: pick[kmsg.IncrementalAlterConfigOp](p.sequence, 0, 0, 0, 0, 1, 2, 3)}
			}),
		})
	}
	p.probe(req)
}
