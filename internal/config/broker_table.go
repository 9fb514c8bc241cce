package config

import "math"

// brokerTable lists the settings that are fixed while a broker runs.
var brokerTable = []*setting{
	{
		name: "node.id", synonyms: []synonym{{"broker.id", same}}, flag: "broker-id", rule: intFrom(0), def: "1",
		doc:    "The broker's id. A data folder keeps the id that it was made with.",
		broker: func(b *Broker) any { return &b.ID },
	}, {
		name: "broker.rack", rule: text,
		doc:    "The broker's rack. The replicas of a partition are spread over racks.",
		broker: func(b *Broker) any { return &b.Rack },
	}, {
		name: "log.dirs", synonyms: []synonym{{"log.dir", same}}, flag: "data-dir", rule: oneFolder, def: "./weir-data",
		doc:    "The folder for all data. It is made if it is missing.",
		broker: func(b *Broker) any { return &b.DataDir },
	}, {
		name: "listeners", flag: "listen", rule: boundListeners, def: plaintext + "127.0.0.1:9092",
		doc:    "Where to listen for Kafka clients. A name is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL, or is mapped to one. Port 0 picks a free port.",
		broker: func(b *Broker) any { return &b.listeners },
	}, {
		name: "advertised.listeners", flag: "advertise", rule: advertisedListeners,
		doc:    "The addresses that clients are told to use. A bare one is the first listener's. Unset, it is the listener's own, with this host's name in place of a wildcard.",
		broker: func(b *Broker) any { return &b.advertised },
	}, {
		name: httpSetting, flag: "http", rule: httpListener, def: off,
		doc:    "Where to listen for HTTP. Unset, it is " + serveHTTP + " under weir serve and off under broker.Start.",
		broker: func(b *Broker) any { return &b.HTTP },
	}, {
		name: "http.pprof", flag: "pprof", rule: boolean, def: "false",
		doc:    "Serve Go's profiles on the HTTP port, under /debug/pprof/.",
		broker: func(b *Broker) any { return &b.Pprof },
	}, {
		name: "metrics.max.names", rule: intBetween(0, 10_000), def: "100",
		doc:    "How many topics and how many groups get series of their own in a broker's /metrics: the largest, and those furthest behind.",
		broker: func(b *Broker) any { return &b.MetricsMaxNames },
	}, {
		name: "logging.format", flag: "log-format", rule: oneOf("text", "json"), def: "text",
		doc:    "How weir serve writes its own log to standard error. Text is key=value pairs, and JSON is an object on each line.",
		broker: func(b *Broker) any { return &b.LogFormat },
	}, {
		name: "logging.level", rule: oneOf("debug", "info", "warn", "error"), def: "info",
		doc:    "The least severe lines that weir serve logs.",
		broker: func(b *Broker) any { return &b.LogLevel },
	}, {
		name: "insecure", flag: "insecure", rule: boolean, def: "false",
		doc:    "Allow listeners that other hosts can reach with no authentication.",
		broker: func(b *Broker) any { return &b.Insecure },
	}, {
		name: containerSetting, flag: "container", rule: boolean, def: "false",
		doc:    "Take the defaults for a container. Under weir serve, the data is then in " + containerDataDir + ", port " + hostPort + " is for the host, and " + siblingPort + " for other containers.",
		broker: unused[Broker],
	}, {
		name: diskProfile, flag: "disk-profile", rule: profileRule(diskProfile), def: "ssd",
		doc:    "Storage defaults for a kind of disk.",
		broker: func(b *Broker) any { return &b.DiskProfile },
	}, {
		name: netProfile, flag: "net-profile", rule: profileRule(netProfile), def: "lan",
		doc:    "Socket defaults for a kind of network.",
		broker: func(b *Broker) any { return &b.NetProfile },
	},

	// Topics.
	{
		name: "auto.create.topics.enable", rule: boolean, def: "true",
		doc:    "Create a topic when a client that allows it asks for one that does not exist.",
		broker: func(b *Broker) any { return &b.AutoCreateTopics },
	}, {
		name: "delete.topic.enable", rule: boolean, def: "true",
		doc:    "Allow topics to be deleted.",
		broker: func(b *Broker) any { return &b.DeleteTopicEnable },
	}, {
		name: "delete.internal.topic.enable", rule: boolean, def: "false",
		doc:    "Allow __consumer_offsets, __transaction_state and __share_group_state to be deleted too, as Kafka does. That loses the state of all groups or transactions.",
		broker: func(b *Broker) any { return &b.DeleteInternalTopics },
	}, {
		name: "num.partitions", rule: intFrom(1), def: "1",
		doc:    "The partitions of a topic whose creator names no number.",
		broker: func(b *Broker) any { return &b.NumPartitions },
	}, {
		name: "default.replication.factor", rule: intBetween(1, math.MaxInt16), def: "0", fitted: DefaultReplicas,
		doc:    "The replicas of a topic whose creator names no number. Unset, it is the number of brokers up to 3, and such topics gain replicas as brokers join.",
		broker: func(b *Broker) any { return &b.DefaultReplicationFactor },
	}, {
		name: "max.partitions", rule: intFrom(1), def: "200000",
		doc:    "The most partitions that all topics together may have.",
		broker: func(b *Broker) any { return &b.MaxPartitions },
	},

	// The cluster.
	{
		name: "zookeeper.connect", flag: "zookeeper", rule: text,
		doc:    "Join the cluster whose metadata is in this ZooKeeper: HOST:PORT[,...][/chroot]. Unset, the broker is a single node.",
		broker: func(b *Broker) any { return &b.Cluster.ZooKeeper },
	}, {
		name: "zookeeper.session.timeout.ms", rule: intFrom(100), def: "6000",
		doc:    "How long a broker may be silent before it counts as dead. Kafka's default is 18000.",
		broker: func(b *Broker) any { return &b.Cluster.SessionTimeout },
	}, {
		name: "replica.lag.time.max.ms", rule: longFrom(1), def: "30000",
		doc:    "A follower leaves the ISR when it is this long behind its leader.",
		broker: func(b *Broker) any { return &b.Cluster.MaxLag },
	}, {
		name: "replica.lag.max.messages", rule: longFrom(0), def: "0",
		doc:    "A follower leaves the ISR when it is this many records behind; 0 sets no limit.",
		broker: func(b *Broker) any { return &b.Cluster.MaxLagRecords },
	}, {
		name: "controlled.shutdown.enable", rule: boolean, def: "true",
		doc:    "Hand partitions over to other brokers before stopping.",
		broker: func(b *Broker) any { return &b.Cluster.ControlledShutdown },
	}, {
		name: "auto.leader.rebalance.enable", rule: boolean, def: "true",
		doc:    "Hand each partition back to its preferred leader once that is in sync.",
		broker: func(b *Broker) any { return &b.Cluster.BalanceLeaders },
	}, {
		name: "leader.imbalance.check.interval.seconds", rule: intFrom(1), def: "30",
		doc: "How often to do so. Kafka's default is 300.",
		broker: func(b *Broker) any {
			return func(seconds string) {
				assign(&b.Cluster.LeaderBalanceInterval, seconds+"000")
			}
		},
	}, {
		name: "broker.rebuild.delay.ms", rule: longFrom(-1), def: "1800000",
		doc:    "Rebuild the replicas of a broker that has been away this long on spare brokers; -1 or 0 never does.",
		broker: func(b *Broker) any { return &b.Cluster.RebuildDelay },
	},

	// Connections and requests.
	{
		name: "num.network.threads", flag: "loops", rule: intBetween(0, maxLoops), def: "0",
		doc:    "The number of event loops; 0 gives one per core. Kafka's default is 3.",
		broker: func(b *Broker) any { return &b.NetworkThreads },
	}, {
		name: "max.connections", rule: intFrom(1), def: maxInt,
		doc:    "The most connections to the listeners at a time, those of other brokers included. It is lowered to what the descriptor limit leaves.",
		broker: func(b *Broker) any { return &b.MaxConnections },
	}, {
		name: "connections.max.idle.ms", rule: longFrom(-1), def: "600000",
		doc:    "Close a connection that has been idle this long; -1 or 0 never does.",
		broker: func(b *Broker) any { return &b.ConnectionsMaxIdle },
	}, {
		name: "socket.request.max.bytes", rule: intFrom(1), def: "104857600",
		doc:    "The largest request. A larger one closes its connection, as does a request over 8 MiB that is not a Produce.",
		broker: func(b *Broker) any { return &b.MaxRequestBytes },
	}, {
		name: "queued.max.request.bytes", rule: longFrom(-1), def: "536870912",
		doc:    "Memory for the partly received requests of all connections; -1, Kafka's default, sets no limit.",
		broker: func(b *Broker) any { return &b.QueuedMaxRequestBytes },
	}, {
		name: "queued.max.response.bytes", rule: longFrom(1), def: "536870912",
		doc:    "Memory for the replies that clients have yet to read. Past it, the connections that have read nothing for longest are closed.",
		broker: func(b *Broker) any { return &b.QueuedMaxResponseBytes },
	}, {
		name: "socket.send.buffer.bytes", flag: "send-buffer-bytes", rule: intFrom(-1), def: "-1",
		doc:    "Each connection's send buffer; -1 lets the kernel size it. Kafka's default is 102400.",
		broker: func(b *Broker) any { return &b.SendBufferBytes },
	}, {
		name: "socket.receive.buffer.bytes", flag: "receive-buffer-bytes", rule: intFrom(-1), def: "-1",
		doc:    "Each connection's receive buffer; -1 lets the kernel size it. Kafka's default is 102400.",
		broker: func(b *Broker) any { return &b.ReceiveBufferBytes },
	}, {
		name: "socket.congestion.control", flag: "congestion-control", rule: text, def: "reno",
		doc:    "The TCP congestion control on Linux; empty leaves the kernel's.",
		broker: func(b *Broker) any { return &b.CongestionControl },
	}, {
		name: "socket.coalesce.us", flag: "coalesce-us", rule: intBetween(0, 1000), def: "150",
		doc:    "The microseconds that an event loop pauses between batches of requests, while a hundred or more connections keep it busy; 0 turns that off.",
		broker: func(b *Broker) any { return &b.CoalesceMicros },
	}, {
		name: "fetch.max.bytes", rule: intFrom(1024), def: "57671680",
		doc:    "The most record bytes in one Fetch or ShareFetch reply. A first batch that is larger is still sent whole.",
		broker: func(b *Broker) any { return &b.FetchMaxBytes },
	}, {
		name: "max.incremental.fetch.session.cache.slots", rule: intFrom(0), def: "1000",
		doc:    "The most fetch sessions at a time.",
		broker: func(b *Broker) any { return &b.FetchSessionSlots },
	}, {
		name: "max.decompressed.batch.bytes", rule: intFrom(1), def: "134217728",
		doc:    "Refuse a compressed batch that expands to more than this.",
		broker: func(b *Broker) any { return &b.MaxDecompressedBytes },
	}, {
		name: "max.concurrent.decompressions", rule: intBetween(0, 1024), def: "0",
		doc:    "The most large batches that are decompressed at a time; 0 gives one per core.",
		broker: func(b *Broker) any { return &b.Decompressions },
	},

	// Storage.
	{
		name: "num.io.threads", flag: "sync-workers", rule: intBetween(1, 1024), def: "32",
		doc:    "The most files that are synced at a time. It is lowered to one for each 32 of the descriptor limit. Kafka's default is 8.",
		broker: func(b *Broker) any { return &b.Storage.SyncWorkers },
	}, {
		name: "log.journal.bytes", rule: intFrom(1 << 20), def: "67108864",
		doc:    "The size of each of the two journal files, through which small appends share a sync.",
		broker: func(b *Broker) any { return &b.Storage.JournalBytes },
	}, {
		name: "log.journal.max.append.bytes", flag: "journal-max-append-bytes", rule: intFrom(0), def: "262144",
		doc:    "A larger append skips the journal and syncs its own segment. At most a quarter of log.journal.bytes.",
		broker: func(b *Broker) any { return &b.Storage.JournalMaxAppendBytes },
	}, {
		name: "log.sync.window.ms", flag: "sync-window-ms", rule: intBetween(0, 1000), def: "0",
		doc:    "The least time between two syncs of one file. Appends that come meanwhile share the second.",
		broker: func(b *Broker) any { return &b.Storage.SyncWindow },
	}, {
		name: "log.writeback.bytes", flag: "writeback-bytes", rule: intFrom(0), def: "1048576",
		doc:    "Start to write a segment out each time that it has this many unsynced bytes. 0 leaves it to the kernel, as fsync=never does.",
		broker: func(b *Broker) any { return &b.Storage.WriteBackBytes },
	}, {
		name: "log.preallocate.bytes", flag: "preallocate-bytes", rule: intFrom(0), def: "16777216",
		doc:    "The most disk space to reserve past the end of a growing segment. The file's size stays true.",
		broker: func(b *Broker) any { return &b.Storage.PreallocateBytes },
	}, {
		name: "log.read.ahead.bytes", flag: "read-ahead-bytes", rule: intFrom(0), def: "0",
		doc:    "How far to read ahead of a consumer of old records; 0 leaves it to the kernel.",
		broker: func(b *Broker) any { return &b.Storage.ReadAheadBytes },
	}, {
		name: "log.checkpoint.bytes", rule: longFrom(1 << 20), def: "536870912",
		doc:    "Take a checkpoint after this many appended bytes, or eight times as many under fsync=never. A restart reads only what follows the last one.",
		broker: func(b *Broker) any { return &b.Storage.CheckpointBytes },
	}, {
		name: "log.flush.offset.checkpoint.interval.ms", rule: intFrom(1), def: "60000",
		doc:    "The longest time between checkpoints.",
		broker: func(b *Broker) any { return &b.Storage.CheckpointInterval },
	}, {
		name: "log.retention.check.interval.ms", rule: longFrom(1), def: "300000",
		doc:    "How often to look for segments that retention may delete.",
		broker: func(b *Broker) any { return &b.Storage.RetentionCheckInterval },
	}, {
		name: "log.max.open.files", rule: intFrom(0), def: "0",
		doc:    "The most segment files kept open; 0 gives half of the process's descriptor limit.",
		broker: func(b *Broker) any { return &b.Storage.MaxOpenFiles },
	}, {
		name: "log.max.maps", rule: intFrom(1), def: "16384",
		doc:    "The most index files kept mapped.",
		broker: func(b *Broker) any { return &b.Storage.MaxMaps },
	}, {
		name: "producer.id.expiration.ms", rule: intFrom(1), def: "86400000",
		doc:    "Forget an idempotent producer that has not written to a partition for this long.",
		broker: func(b *Broker) any { return &b.Storage.ProducerIDExpiration },
	}, {
		name: "max.producers.per.partition", rule: intFrom(1), def: "100000",
		doc:    "The most idempotent producers that one partition remembers.",
		broker: func(b *Broker) any { return &b.Storage.MaxProducersPerPartition },
	},
}

const (
	maxInt  = "2147483647"
	maxLong = "9223372036854775807"

	maxLoops = 256

	// A program that embeds a broker opens no port that it did not ask for, so
	// this default belongs to Load and not to the table.
	httpSetting = "http.listener"
	serveHTTP   = "127.0.0.1:9680"
)
