//go:build e2e && linux

package chaos

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A topic is one that workloads use.
type topic struct {
	Topic
	name       string
	partitions int32
}

var (
	ledger = topic{name: "ledger", partitions: 3}
	copies = topic{name: "copies", partitions: 2}
	stream = topic{name: "stream", partitions: 2, Topic: Topic{Retention: 10 * time.Second}}
	table  = topic{name: "table", partitions: 2, Topic: Topic{Compacted: true, Retention: 5 * time.Second}}
)

// settings make retention and compaction act within seconds.
func (t topic) settings() map[string]*string {
	retention := new(fmt.Sprint(t.Retention.Milliseconds()))
	switch {
	case t.Compacted:
		return map[string]*string{
			"cleanup.policy": new("compact"), "delete.retention.ms": retention, "segment.ms": new("2000"), "min.cleanable.dirty.ratio": new("0.1"),
		}
	case t.Retention > 0:
		return map[string]*string{"retention.ms": retention, "segment.ms": new("2000")}
	}
	return nil
}

// A workload is some applications, their topics, and the least that they must get done in ten seconds
// of faults.
type workload struct {
	topics []topic
	roles  []role
	least  Tally
	// prepare and finish, if it has them, run before the first role and after the last.
	prepare, finish func(context.Context, *trial) error
}

var workloads = []workload{
	{
		topics: []topic{ledger, stream, table},
		roles: []role{
			{"plain", writing(100*time.Millisecond, kgo.NoCompression(), ledger, stream, table)},
			{"zipped", writing(100*time.Millisecond, kgo.ZstdCompression(), ledger, stream, table)},
			{"tail", tailing(false, ledger, stream, table)},
			{"dirty", tailing(true, ledger, stream, table)},
		},
		least: Tally{AckedWrites: 100, Reads: 100, Expired: 5, CompactedAway: 5},
	},
	transactional,
	grouped,
	queued,
	{
		topics: []topic{ledger, copies},
		roles:  []role{{"copier1", copying("copiers")}, {"copier2", copying("copiers")}, {"copier-offsets", lookingUp("copiers")}},
		least:  Tally{Copies: 20},
	},
}

var transactional = workload{
	topics: []topic{ledger, table},
	// Faults outlast the hasty one's timeout.
	roles: []role{{"hasty", transacting(sessionTimeout)}, {"patient", transacting(30 * time.Second)}},
	least: Tally{CommittedTxns: 3, AbortedTxns: 1},
}

var grouped = workload{
	topics: []topic{ledger},
	roles: []role{
		{"classic1", consuming("classic")}, {"classic2", consuming("classic")},
		{"modern1", consuming("modern", kgo.ServerSideBalancer())}, {"modern2", consuming("modern", kgo.ServerSideBalancer())},
		{"classic-offsets", lookingUp("classic")}, {"modern-offsets", lookingUp("modern")},
	},
	least: Tally{OffsetCommits: 5, OffsetLookups: 10},
}

// appending needs nothing but default settings, and keeps the disk busy.
var appending = workload{
	topics: []topic{ledger},
	roles: []role{
		{"plain", writing(5*time.Millisecond, kgo.NoCompression(), ledger)},
		{"zipped", writing(10*time.Millisecond, kgo.Lz4Compression(), ledger)},
		{"tail", tailing(false, ledger)},
	},
	least: Tally{AckedWrites: 100, Reads: 100},
}

// leaderOnly writes with acks=1, which is a promise only where the leader is the one replica.
var leaderOnly = workload{topics: []topic{ledger}, roles: []role{{"acks1", writingOnce}}}
