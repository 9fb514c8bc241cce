package config

import (
	"math"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// CleanerSettings holds the settings of compaction that all topics of a broker share.
type CleanerSettings struct {
	Enable            bool
	DedupeBytes       int64
	Backoff           time.Duration
	MaxBytesPerSecond float64
}

var cleanerTable = []*setting{
	{
		name: "log.cleaner.enable", rule: boolean, def: "true",
		doc:    "Compact the topics whose cleanup.policy asks for it. Without this, they and the internal topics grow without bound.",
		broker: func(b *Broker) any { return &b.Storage.Cleaner.Enable },
	}, {
		name: "log.cleaner.dedupe.buffer.size", rule: longFrom(1024), def: "134217728",
		doc:    "The most memory for the keys of one compaction, at 30 bytes a key. It is taken only meanwhile, and only as much as the job can need.",
		broker: func(b *Broker) any { return &b.Storage.Cleaner.DedupeBytes },
	}, {
		name: "log.cleaner.backoff.ms", rule: longFrom(0), def: "15000",
		doc:    "How long compaction rests when it has nothing to do.",
		broker: func(b *Broker) any { return &b.Storage.Cleaner.Backoff },
	}, {
		name: "log.cleaner.io.max.bytes.per.second", def: "1.7976931348623157E308",
		rule: newRule(kmsg.ConfigTypeDouble, "a number from 1", func(value string) (string, bool) {
			f, err := strconv.ParseFloat(value, 64)
			return value, err == nil && 1 <= f && f <= math.MaxFloat64
		}),
		doc:    "The limit on what compaction reads and writes, added together.",
		broker: func(b *Broker) any { return fraction(&b.Storage.Cleaner.MaxBytesPerSecond) },
	},
}

// fraction is the destination for a value of type DOUBLE, which its rule has parsed before.
func fraction(field *float64) func(string) {
	return func(value string) { *field, _ = strconv.ParseFloat(value, 64) }
}
