// Package bench puts a load on any broker that speaks the Kafka protocol and measures it.
//
// The generator shares its cores with the broker, so it does as little as it can while the clock
// runs: requests are encoded beforehand, every batch is the same, and what is read back is compared
// with that batch byte for byte. No answer goes unchecked, and a run with one wrong answer has no result.
//
// Each run makes a topic of its own and never touches another. A connection and its buffers belong
// to one goroutine, or to one that writes and one that reads; they share only the meter's counter.
package bench

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weir-mq/weir/wire/record"
)

// Bounds on a Load, which keep a slip of the finger from exhausting this process.
const (
	maxRequestBytes = 64 << 20
	maxEncodedBytes = 4 << 30 // of all connections' requests
	maxConnections  = 10_000
	maxPartitions   = 1_000_000
)

// Load says what a run sends and for how long.
type Load struct {
	Brokers []string // addresses to find the cluster by
	PIDs    []int    // local broker processes whose CPU time and memory are measured

	// How the generator connects; nil does without. The floor and outside programs use neither.
	TLS  *tls.Config
	SASL sasl.Mechanism

	Topic    string            // must not exist; empty picks a name
	Keep     bool              // leave the topic behind
	Settings map[string]string // the topic's

	Partitions           int
	Replicas             int // of each partition; 0 is the broker's default
	Connections          int // to each leader; a connection keeps to its share of the partitions
	PartitionsPerRequest int // batches in one request, at most
	RecordBytes          int // of a value; there are no keys or headers
	BatchBytes           int // at most, before compression; a batch always holds one record
	Codec                record.Codec

	Duration  time.Duration
	MaxBytes  int64 // writing stops early after this many bytes of batches; 0 is no limit
	Consumers int   // of every partition, for Latency; 0 is one
	Rate      int   // batches a second, for Latency
}

func (l *Load) check() error {
	batchBytes := max(l.BatchBytes, l.RecordBytes, record.HeaderSize)
	switch {
	case l.Partitions < 1 || l.Partitions > maxPartitions:
		return fmt.Errorf("partitions must be from 1 to %d", maxPartitions)
	case l.Replicas < 0 || l.Replicas > math.MaxInt16:
		return fmt.Errorf("replicas must be from 0 to %d", math.MaxInt16)
	case l.Connections < 1 || l.Connections > maxConnections:
		return fmt.Errorf("connections must be from 1 to %d", maxConnections)
	case l.RecordBytes < 1:
		return errors.New("a record must have at least 1 byte")
	case l.PartitionsPerRequest < 1:
		return errors.New("a request must have at least 1 partition")
	case l.BatchBytes < 0 || l.MaxBytes < 0:
		return errors.New("a size cannot be negative")
	case batchBytes > maxRequestBytes/l.PartitionsPerRequest:
		return fmt.Errorf("a request would exceed %d MiB: use smaller or fewer batches", maxRequestBytes>>20)
	case int64(batchBytes)*int64(max(l.Partitions, l.Connections)) > maxEncodedBytes:
		return fmt.Errorf("the encoded requests would exceed %d GiB: use smaller batches, or fewer partitions and connections", maxEncodedBytes>>30)
	case l.Duration <= 0:
		return errors.New("the duration must be positive")
	}
	return nil
}
