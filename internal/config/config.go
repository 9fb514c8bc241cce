// Package config defines every setting of a broker, a topic and a group.
//
// One table, in the files named *_table.go, gives each setting its names,
// type, range, default and meaning. Flags, WEIR_* variables, validation,
// DescribeConfigs and docs/configuration.md are all derived from it, so a new
// setting is one entry there and one field here.
//
// A Broker or Topic is never changed once returned, and Values are only read,
// so all of them may be shared between goroutines without locks.
package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/weir-mq/weir/internal/certs"
)

// Values holds settings by their Kafka names.
type Values map[string]string

// Fsync says when a partition's appends are synced to disk.
type Fsync uint8

// The fsync policies.
const (
	FsyncAlways   Fsync = iota // before they are acknowledged
	FsyncInterval              // within FsyncIntervalMs
	FsyncNever                 // at checkpoints and changes of leader, or as flush.ms and flush.messages ask
)

var fsyncNames = []string{"always", "interval", "never"}

// String returns the policy as it is spelt in settings.
func (f Fsync) String() string { return fsyncNames[f] }

// Topic holds the settings in force for one topic.
type Topic struct {
	SegmentBytes, SegmentMs, SegmentJitterMs  int64
	SegmentIndexBytes, IndexIntervalBytes     int64
	RetentionMs, RetentionBytes               int64 // negative: no limit
	FlushMessages, FlushMs, FsyncIntervalMs   int64
	MaxMessageBytes                           int64
	TimestampBeforeMaxMs, TimestampAfterMaxMs int64

	DeleteRetentionMs                      int64
	MinCompactionLagMs, MaxCompactionLagMs int64
	MinCleanableRatio                      float64

	Fsync                 Fsync
	Delete, Compact       bool // the members of cleanup.policy
	LogAppendTime         bool
	KeyIndex              bool
	UncleanLeaderElection bool
	Compression           string // "producer", "uncompressed" or a codec's name
	MinInsyncReplicas     int    // 0: see DefaultMinISR
	MajorityCommit        bool
	DeadLetters           bool // share groups may write theirs here

	// Bytes a second at which new replicas are copied from and to this broker.
	LeaderThrottle, FollowerThrottle int64
	ThrottleAll                      bool // also for replicas that are not new, while out of sync
}

// Broker holds the settings that are fixed while a broker runs.
type Broker struct {
	ID        int32
	Rack      string
	DataDir   string
	Listeners []Listener // at least one
	// PeerListener is the one of them at which other brokers reach this one.
	PeerListener *Listener
	HTTPS        *Listener // the TLS settings of the HTTP port, or nil
	HTTP         string    // HOST:PORT, or "" when off
	Pprof        bool
	Insecure     bool

	MetricsMaxNames     int
	LogFormat, LogLevel string // of what weir serve says, not of partitions

	AutoCreateTopics         bool
	DeleteTopicEnable        bool
	DeleteInternalTopics     bool
	NumPartitions            int32
	DefaultReplicationFactor int16 // 0: see DefaultReplicas
	MaxPartitions            int

	NetworkThreads                      int // at least 1
	MaxRequestBytes, MaxConnections     int
	SendBufferBytes, ReceiveBufferBytes int    // -1: the kernel's
	CongestionControl                   string // "": the kernel's
	CoalesceMicros                      int    // 0: no pause
	FetchMaxBytes, FetchSessionSlots    int
	MaxDecompressedBytes                int
	Decompressions                      int   // 0: one a core
	QueuedMaxRequestBytes               int64 // at least MaxRequestBytes
	QueuedMaxResponseBytes              int64
	ConnectionsMaxIdle                  time.Duration // 0: no limit

	DiskProfile, NetProfile string // already applied to the other fields

	Security     Security
	Storage      Storage
	Cluster      Cluster
	Groups       GroupSettings
	Transactions TransactionSettings
	Shares       ShareSettings

	listeners, advertised, protocolMap, peerListener string // as they were given

	static Values // what the broker was started with, its profiles included
}

// Storage holds the settings that all partitions of a broker share.
type Storage struct {
	JournalBytes          int64 // of each of the two files
	JournalMaxAppendBytes int64 // bigger appends sync their own segment
	CheckpointBytes       int64

	// Zero turns each of these off.
	PreallocateBytes, WriteBackBytes, ReadAheadBytes int64
	SyncWindow                                       time.Duration

	CheckpointInterval     time.Duration
	RetentionCheckInterval time.Duration
	ProducerIDExpiration   time.Duration

	SyncWorkers              int
	MaxOpenFiles             int // 0: half the descriptor limit
	MaxMaps                  int
	MaxProducersPerPartition int

	Cleaner CleanerSettings
	Search  SearchSettings
	Disk    DiskSettings
}

// Cluster holds the settings that matter once there is more than one broker.
type Cluster struct {
	ZooKeeper      string // "" for a single node
	SessionTimeout time.Duration
	Digest         Login
	SetACL, TLS    bool
	Files          certs.Files

	MaxLag        time.Duration
	MaxLagRecords int64 // 0: no limit

	ControlledShutdown    bool
	BalanceLeaders        bool
	LeaderBalanceInterval time.Duration
	RebuildDelay          time.Duration // 0: never
}

// DefaultReplicas is the replication factor of a topic that names none, with so many brokers.
func DefaultReplicas(brokers int) int { return min(brokers, 3) }

// DefaultMinISR is min.insync.replicas where it is not set, with so many replicas in place.
func DefaultMinISR(replicas int) int {
	if replicas >= 3 {
		return 2
	}
	return 1
}

// ParseBroker validates a broker's static settings and fills in the defaults.
func ParseBroker(static Values) (*Broker, error) {
	if err := brokerKeys.validate(static); err != nil {
		return nil, err
	}
	b := &Broker{static: Values{}}
	for _, p := range profilesIn(static) {
		maps.Copy(b.static, p.values)
	}
	maps.Copy(b.static, static)
	for _, s := range table {
		if s.broker != nil {
			assign(s.broker(b), layers{static: b.static}.value(s))
		}
	}
	if b.NetworkThreads == 0 {
		b.NetworkThreads = Cores()
	}
	if b.QueuedMaxRequestBytes <= 0 {
		b.QueuedMaxRequestBytes = math.MaxInt64
	}
	if err := b.checkTogether(); err != nil {
		return nil, err
	}
	b.settleHTTP()
	if err := b.settleListeners(); err != nil {
		return nil, err
	}
	if err := b.settleSecurity(); err != nil {
		return nil, err
	}
	return b, nil
}

// checkTogether refuses values that are each valid but contradict one another.
func (b *Broker) checkTogether() error {
	if old, ok := b.static["broker.id"]; ok {
		if id, _ := brokerKeys["broker.id"].canonical(old); id != fmt.Sprint(b.ID) {
			return errors.New("node.id and broker.id differ: set only one of them")
		}
	}
	if b.QueuedMaxRequestBytes < int64(b.MaxRequestBytes) {
		return fmt.Errorf("queued.max.request.bytes (%d) cannot hold one request: raise it to socket.request.max.bytes (%d) or more",
			b.QueuedMaxRequestBytes, b.MaxRequestBytes)
	}
	if s := b.Storage; s.JournalMaxAppendBytes > s.JournalBytes/4 {
		return fmt.Errorf("log.journal.max.append.bytes (%d) is over a quarter of log.journal.bytes (%d): lower the first or raise the second",
			s.JournalMaxAppendBytes, s.JournalBytes)
	}
	return nil
}

// Topic returns the settings in force for a topic: its own values, then the
// dynamic broker-level ones, then the static ones, then the defaults. Either
// argument may be nil.
func (b *Broker) Topic(dynamicBroker, topic Values) *Topic {
	t := new(Topic)
	from := layers{own: topic, broker: dynamicBroker, static: b.static}
	for _, s := range table {
		if s.topic != nil {
			assign(s.topic(t), from.value(s))
		}
	}
	return t
}

// ValidateTopic checks the values that a client wants a topic to have.
func ValidateTopic(values Values) error {
	if err := topicKeys.validate(values); err != nil {
		return err
	}
	if t := new(Broker).Topic(nil, values); t.MinCompactionLagMs > t.MaxCompactionLagMs {
		return fmt.Errorf("min.compaction.lag.ms (%d) is over max.compaction.lag.ms (%d)", t.MinCompactionLagMs, t.MaxCompactionLagMs)
	}
	return nil
}

// ValidateDynamic checks the values that a client wants a running broker, or
// all brokers, to have. Only live settings and the defaults of topic settings may be among them.
func ValidateDynamic(values Values) error {
	for _, name := range sortedNames(values) {
		if k, ok := brokerKeys.find(name); ok && !k.dynamic() {
			if k.setting.topicName != "" && k.setting.name != name {
				return fmt.Errorf("%s cannot be changed while the broker runs: change %s instead", name, k.setting.name)
			}
			return fmt.Errorf("%s cannot be changed while the broker runs: set it at start-up", name)
		}
	}
	return brokerKeys.validate(values)
}

// InternalTopic is the shape of a topic in which a coordinator keeps its state.
type InternalTopic struct {
	Partitions        int32
	ReplicationFactor int16 // 0: see DefaultReplicas
	SegmentBytes      int64
	MinISR            int // 0: as for any topic
}
