package config

import "strings"

// foreignTable lists the broker settings of Kafka 3.9 and 4.4 that Weir does not have, apart from the
// security settings in unimplemented.
var foreignTable = []foreign{
	{
		reason: "Weir has other threads, queues, buffers and timers than Kafka",
		names: under("", `background.threads queued.max.requests request.timeout.ms server.max.startup.time.ms early.start.listeners
			num.recovery.threads.per.data.dir num.replica.alter.log.dirs.threads max.request.partition.size.limit
			delete.records.purgatory.purge.interval.requests fetch.purgatory.purge.interval.requests producer.purgatory.purge.interval.requests
			producer.id.expiration.check.interval.ms unclean.leader.election.interval.ms controlled.shutdown.max.retries controlled.shutdown.retry.backoff.ms`) +
			under("socket.", `listen.backlog.size connection.setup.timeout.ms connection.setup.timeout.max.ms`) +
			under("log.", `cleaner.threads cleaner.io.buffer.size cleaner.io.buffer.load.factor initial.task.delay.ms
				flush.start.offset.checkpoint.interval.ms`) +
			under("zookeeper.", `connection.timeout.ms max.in.flight.requests sync.time.ms clientCnxnSocket`) +
			under("offsets.", `commit.timeout.ms commit.required.acks load.buffer.size topic.compression.codec`) +
			under("group.coordinator.", `threads background.threads append.linger.ms cached.buffer.max.bytes new.enable`) +
			under("", `group.consumer.regex.refresh.interval.ms group.share.initialize.retry.interval.ms share.fetch.purgatory.purge.interval.requests`) +
			under("share.coordinator.", `threads append.linger.ms cached.buffer.max.bytes load.buffer.size write.timeout.ms
				cold.partition.snapshot.interval.ms snapshot.update.records.per.snapshot state.topic.compression.codec state.topic.prune.interval.ms`) +
			under("transaction.", `state.log.load.buffer.size abort.timed.out.transaction.cleanup.interval.ms`) +
			under("add.partitions.to.txn.retry.", `backoff.ms backoff.max.ms`),
	}, {
		reason: "followers copy over one stream from each leader, which sizes itself",
		names: "num.replica.fetchers " + under("replica.", `fetch.backoff.ms fetch.max.bytes fetch.min.bytes fetch.response.max.bytes fetch.wait.max.ms
			high.watermark.checkpoint.interval.ms socket.receive.buffer.bytes socket.timeout.ms`),
	}, {
		reason: "Weir has no KRaft: a single node keeps its metadata in its data folder, and a cluster in ZooKeeper",
		names: under("", `broker.heartbeat.interval.ms broker.session.timeout.ms initial.broker.registration.timeout.ms
			sasl.mechanism.controller.protocol zookeeper.metadata.migration.enable zookeeper.metadata.migration.min.batch.size
			alter.config.policy.kraft.compatibility.enable`) +
			under("controller.", `socket.timeout.ms performance.always.log.threshold.ms performance.sample.period.ms`) +
			under("controller.quorum.", `append.linger.ms auto.join.enable election.backoff.max.ms election.timeout.ms fetch.max.bytes
				fetch.snapshot.max.bytes fetch.timeout.ms request.timeout.ms retry.backoff.ms`) +
			under("metadata.", `log.dir log.max.record.bytes.between.snapshots log.max.snapshot.interval.ms log.segment.bytes log.segment.min.bytes
				log.segment.ms max.idle.interval.ms max.retention.bytes max.retention.ms`) +
			under("internal.metadata.", `delete.delay.millis log.segment.bytes max.batch.size.in.bytes max.fetch.size.in.bytes`),
	}, {
		reason: "any broker can be the controller",
		names:  "process.roles",
		when:   "it is `controller`, or is `broker` without `zookeeper.connect`",
		refuse: func(roles string, all Values) bool {
			return !strings.Contains(roles, "broker") || !strings.Contains(roles, "controller") && !inCluster(all)
		},
		advice: "Weir has no separate controllers: run only the brokers, and " + useZooKeeper,
	}, {
		reason: "the brokers of a cluster meet in ZooKeeper",
		names:  under("controller.quorum.", `voters bootstrap.servers`),
		when:   "it lists several, without `zookeeper.connect`",
		refuse: func(voters string, all Values) bool { return len(SplitList(voters)) > 1 && !inCluster(all) },
		advice: "each broker would be a cluster of its own, since Weir has no KRaft quorum: " + useZooKeeper,
	}, {
		reason: "the controller needs no listener of its own, so those named here are not opened",
		names:  controllerListeners,
	}, {
		reason: "brokers prove themselves to each other with a secret in the metadata",
		names:  "sasl.mechanism.inter.broker.protocol ssl.endpoint.identification.algorithm",
	}, {
		reason: "a broker's id is always node.id, which is 1 unless it is set",
		names:  "broker.id.generation.enable reserved.broker.max.id",
	}, {
		reason: "Weir has one format for records, and one protocol between brokers",
		names: under("", `inter.broker.protocol.version log.message.format.version log.message.downconversion.enable
			unstable.api.versions.enable unstable.feature.versions.enable`),
	}, {
		reason: "Weir has no JMX or reporters: its metrics are at /metrics on the HTTP port",
		names: under("", `metric.reporters kafka.metrics.reporters kafka.metrics.polling.interval.secs auto.include.jmx.reporter telemetry.max.bytes`) +
			under("metrics.", `num.samples recording.level sample.window.ms jmx.include jmx.exclude`),
	}, {
		reason: "quotas and throttles are not measured in windows",
		names: under("quota.", windows) + under("replication.quota.", windows) + under("controller.quota.", windows) +
			under("alter.log.dirs.replication.quota.", windows),
	}, {
		reason: "a broker has one data folder, and stops when that fails",
		names:  "log.dir.failure.timeout.ms replica.alter.log.dirs.io.max.bytes.per.second",
	}, {
		reason: "consumers always read from the leader, whatever their rack",
		names:  "replica.selector.class",
	}, {
		reason: "every partition goes back to its preferred leader, however few are away",
		names:  "leader.imbalance.per.broker.percentage",
	}, {
		reason: "every group protocol that Weir has is on, and a group changes protocol only while it is empty",
		names:  "group.coordinator.rebalance.protocols group.consumer.migration.policy group.share.enable",
	}, {
		reason: "share groups have one built-in assignor, store and writer of dead letters, and memory bounds their number",
		names:  under("group.share.", `assignors persister.class.name dlq.manager.class.name max.groups`),
	}, {
		reason: "no replica that may lack a committed record is elected, unless unclean.leader.election.enable allows it",
		names:  "eligible.leader.replicas.enable",
	}, {
		reason: "Kafka Streams uses the classic group protocol with Weir",
		names: under("group.streams.", groupBounds+` acceptable.recovery.lag assignor.offload.enable assignors initial.rebalance.delay.ms
			max.size max.standby.replicas max.warmup.replicas min.task.offset.interval.ms num.standby.replicas num.warmup.replicas
			rack.aware.assignment.tags task.offset.interval.ms topology.description.plugin.class`) +
			under("group.streams.min.", groupBounds) + under("group.streams.max.", groupBounds),
	}, {
		reason: "a transaction's partitions are always verified",
		names:  "transaction.partition.verification.enable",
	}, {
		reason: "all data stays on the broker's own disk",
		names: "follower.fetch.last.tiered.offset.enable rsm.config.* rlmm.config.* " +
			under("remote.", `fetch.max.wait.ms list.offsets.request.timeout.ms`) +
			under("remote.log.", `index.file.cache.total.size.bytes index.file.cache.ttl.ms reader.max.pending.tasks reader.threads
				storage.manager.class.name storage.manager.class.path storage.manager.impl.prefix`) +
			under("remote.log.manager.", `thread.pool.size copier.thread.pool.size expiration.thread.pool.size follower.thread.pool.size
				copy.max.bytes.per.second fetch.max.bytes.per.second task.interval.ms task.retry.backoff.ms task.retry.backoff.max.ms task.retry.jitter`) +
			under("remote.log.manager.copy.quota.", windows) + under("remote.log.manager.fetch.quota.", windows) +
			under("remote.log.metadata.", `custom.metadata.max.bytes manager.class.name manager.class.path manager.impl.prefix manager.listener.name`),
	},

	// These ask for something that Weir would silently fail to do.
	onlyAs("false", "remote.log.storage.system.enable",
		"Weir has no tiered storage: remove it, and give each broker a disk for all that its topics retain"),
	onlyAs("false", "transaction.two.phase.commit.enable",
		"Weir has no two-phase commit: remove it, and keep the producers that need it on Kafka"),
	onlyAs("", "create.topic.policy.class.name alter.config.policy.class.name",
		"Weir runs no Java plug-ins: remove it, and use ACLs to limit who may create topics and change settings"),
	onlyAs("", "client.quota.callback.class",
		"Weir runs no Java plug-ins: remove it, and set quotas for users and client ids with kafka-configs.sh"),
	onlyAs("", "config.providers config.providers.*",
		"Weir expands no ${...}: remove it, and give such values as WEIR_* variables"),
	onlyAs("", "cordoned.log.dirs",
		"a broker has one data folder: remove it, and use weir cluster decommission to empty a broker"),
	onlyAs(maxInt, "max.connection.creation.rate",
		"Weir limits the number of connections, and not their rate: use max.connections and max.connections.per.ip"),
	onlyAs(maxLong, "log.message.timestamp.difference.max.ms",
		"use log.message.timestamp.before.max.ms and log.message.timestamp.after.max.ms"),
	onlyAs("", "host.name port advertised.host.name advertised.port",
		"use listeners and advertised.listeners, as Kafka does from 3.0"),
	onlyAs("", "confluent.*",
		"Weir has none of Confluent's additions to Kafka: remove it"),
}

const (
	controllerListeners = "controller.listener.names control.plane.listener.name"
	useZooKeeper        = "give each the same zookeeper.connect=HOST:PORT/weir"

	windows     = "window.num window.size.seconds"
	groupBounds = "session.timeout.ms heartbeat.interval.ms assignment.interval.ms"
)

// foreignTopicNames are the topic settings that Kafka 4 has dropped or keeps to itself, and what to do about each.
var foreignTopicNames = map[string]string{
	"internal.segment.bytes":              "use segment.bytes",
	"message.format.version":              "remove it, since Weir has one format for records",
	"message.downconversion.enable":       "remove it, since Weir has one format for records",
	"message.timestamp.difference.max.ms": "use message.timestamp.before.max.ms and message.timestamp.after.max.ms",
}
