package config

import (
	"math"
	"strconv"
	"testing"
	"time"
)

func TestTableIsSound(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range table {
		def := s.def
		if s.fitted != nil {
			def = strconv.Itoa(s.fitted(1))
		}
		if got, err := s.rule.check(def); err != nil || got != def || s.doc == "" {
			t.Errorf("%s%s needs a doc and a canonical default: %q, %v", s.name, s.topicName, got, err)
		}
		for _, k := range s.brokerKeys() {
			if seen[variable(k.name)] {
				t.Errorf("%s is defined twice", k.name)
			}
			seen[variable(k.name)] = true
		}
	}
}

func TestDefaults(t *testing.T) {
	b := mustParse(t, nil)
	wantEqual(t, []any{b.ID, b.Listeners[0].Address, b.HTTP, b.AutoCreateTopics, b.ConnectionsMaxIdle, b.NetworkThreads > 0},
		[]any{int32(1), "127.0.0.1:9092", "", true, 10 * time.Minute, true})
	wantEqual(t, *b.Topic(nil, nil), Topic{
		SegmentBytes: 1 << 30, SegmentMs: 168 * hours, SegmentIndexBytes: 10 << 20, IndexIntervalBytes: 4096,
		RetentionMs: 168 * hours, RetentionBytes: -1, FlushMessages: math.MaxInt64, FlushMs: math.MaxInt64,
		FsyncIntervalMs: 1000, MaxMessageBytes: 1048588, TimestampBeforeMaxMs: math.MaxInt64, TimestampAfterMaxMs: hours,
		DeleteRetentionMs: 24 * hours, MaxCompactionLagMs: math.MaxInt64, MinCleanableRatio: 0.5,
		Fsync: FsyncAlways, Delete: true, Compression: "producer", LeaderThrottle: math.MaxInt64, FollowerThrottle: 100 << 20,
	})
}

func TestTopicPrecedence(t *testing.T) {
	for _, c := range []struct {
		static, dynamic, topic Values
		want                   int64
	}{
		{static: Values{"log.retention.hours": "2"}, want: 2 * hours},
		{static: Values{"log.retention.hours": "-1"}, want: -1},
		{static: Values{"log.retention.hours": "2", "log.retention.minutes": "3"}, want: 3 * minutes},
		{static: Values{"log.retention.minutes": "3", "log.retention.ms": " 4 "}, want: 4},
		{Values{"log.retention.ms": "4"}, Values{"log.retention.ms": "5"}, nil, 5},
		{Values{"log.retention.ms": "4"}, Values{"log.retention.ms": "5"}, Values{"retention.ms": "6"}, 6},
	} {
		wantEqual(t, mustParse(t, c.static).Topic(c.dynamic, c.topic).RetentionMs, c.want)
	}
}

func TestNamedValues(t *testing.T) {
	got := mustParse(t, Values{"log.fsync": "never"}).Topic(nil, Values{
		"cleanup.policy": "compact , delete", "message.timestamp.type": "LogAppendTime", "unclean.leader.election.enable": "TRUE",
	})
	wantEqual(t, []any{got.Fsync.String(), got.Compact, got.Delete, got.LogAppendTime, got.UncleanLeaderElection},
		[]any{"never", true, true, true, true})
	wantEqual(t, mustParse(t, nil).Topic(nil, Values{"cleanup.policy": ""}).Delete, false)
}

func TestHugeDurationDoesNotWrap(t *testing.T) {
	if got := mustParse(t, Values{"connections.max.idle.ms": maxLong}).ConnectionsMaxIdle; got < 1e6*time.Hour {
		t.Errorf("got %v", got)
	}
}

func TestBrokerRefusals(t *testing.T) {
	for want, static := range map[string]Values{
		"the nearest is num.partitions":       {"num.partitons": "3"},
		"name for it is log.retention.ms":     {"retention.ms": "3"},
		"from 1 to 2147483647":                {"num.partitions": "2147483648"},
		"for log.roll.hours":                  {"log.roll.hours": "0"},
		"must be a whole number up to":        {"log.retention.hours": maxLong},
		"one folder":                          {"log.dirs": "/a,/b"},
		"node.id and broker.id differ":        {"node.id": "1", "broker.id": "2"},
		"must be HOST:PORT":                   {"listeners": "127.0.0.1:99999"},
		"could reach :9092":                   {"listeners": "PLAINTEXT://:9092"},
		"could reach [::]:1":                  {"listeners": "[::]:1"},
		"could reach broker.example:1":        {"listeners": "broker.example:1"},
		"could reach 0.0.0.0:80":              {"http.listener": "0.0.0.0:80"},
		"cannot connect to a wildcard":        {"advertised.listeners": "0.0.0.0:9092", "insecure": "true"},
		"cannot hold one request":             {"queued.max.request.bytes": "1000"},
		"over a quarter of log.journal.bytes": {"log.journal.bytes": "1048576", "disk.profile": "hdd"},
	} {
		_, err := ParseBroker(static)
		wantError(t, err, want)
	}
}

func TestRunTimeRefusals(t *testing.T) {
	wantError(t, ValidateTopic(Values{"retention.sm": "1"}), "the nearest is retention.ms")
	wantError(t, ValidateTopic(Values{"message.max.bytes": "1"}), "a topic's name for it is max.message.bytes")
	wantError(t, ValidateTopic(Values{"segment.bytes": "1000"}), "from 1048576")
	wantError(t, ValidateTopic(Values{"cleanup.policy": "delete,Compact"}), "a list of delete and compact")
	wantError(t, ValidateTopic(Values{"min.cleanable.dirty.ratio": "NaN"}), "from 0 to 1")
	wantError(t, ValidateTopic(Values{"remote.storage.enable": "True"}), "no remote storage")
	wantError(t, ValidateDynamic(Values{"num.partitions": "2"}), "set it at start-up")
	wantError(t, ValidateDynamic(Values{"log.retention.hours": "2"}), "change log.retention.ms instead")
	wantError(t, ValidateDynamic(Values{"log.fsync": "sometimes"}), "one of always, interval, never")
}

func TestProfiles(t *testing.T) {
	plain := mustParse(t, nil)
	for _, p := range profiles {
		wantEqual(t, brokerKeys.validate(p.values), nil)
		// Durability is decided by topic settings alone.
		wantEqual(t, mustParse(t, Values{p.setting: p.name}).Topic(nil, nil), plain.Topic(nil, nil))
	}
	b := mustParse(t, Values{"disk.profile": "hdd", "net.profile": "wan", "num.io.threads": "9"})
	wantEqual(t, []any{b.Storage.JournalMaxAppendBytes, b.SendBufferBytes, b.Storage.SyncWorkers}, []any{int64(1 << 20), 16 << 20, 9})
}

func TestCompactionLagsMustBeInOrder(t *testing.T) {
	for most, valid := range map[string]bool{"4999": false, "5000": true} {
		err := ValidateTopic(Values{"min.compaction.lag.ms": "5000", "max.compaction.lag.ms": most})
		if (err == nil) != valid {
			t.Errorf("with a most of %s: %v", most, err)
		}
	}
}
