//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
)

// TestKafkasOwnTools runs Kafka's own tools against three brokers. Each step has topics of its own.
func TestKafkasOwnTools(t *testing.T) {
	t.Parallel()
	c := startCluster(t, session(longSession), set("group.initial.rebalance.delay.ms", 0), set("auto.leader.rebalance.enable", false),
		set("offsets.topic.num.partitions", 3), set("transaction.state.log.num.partitions", 3), set("auto.create.topics.enable", false),
		set("share.coordinator.state.topic.num.partitions", 3))
	k := startKafkaTools(t, strings.Join(c.Addrs(), ","))
	for _, step := range []struct {
		name string
		try  func(kafkaTools, *cluster)
	}{
		{"topics", tryTopics}, {"configs", tryConfigs}, {"console", tryConsole}, {"consumer-groups", tryConsumerGroups},
		{"offsets", tryOffsets}, {"moves", tryMoves}, {"transactions", tryTransactions}, {"cluster", tryCluster}, {"perf", tryPerf},
		{"share-groups", tryShareGroups},
	} {
		t.Run(step.name, func(t *testing.T) {
			k.t = t
			step.try(k, &cluster{c.Cluster, t})
		})
	}
}

func tryTopics(k kafkaTools, c *cluster) {
	k.run("topics --create --topic made --partitions 2 --replication-factor 3 --config retention.ms=7200000").prints(`^Created topic made\.$`)
	k.run("topics --create --topic made").ends(1, "already exists")
	k.run("topics --create --topic made --if-not-exists").prints()
	k.run("topics --create --topic wide --replication-factor 4").ends(1, "Error while executing topic command")
	k.run("topics --alter --topic made --partitions 3").prints()
	if partitions := c.describe("made"); len(partitions) != 3 || len(partitions[2].Replicas) != 3 {
		k.t.Errorf("the partitions are %v", partitions)
	}
	k.run("topics --list").prints("^made$")
	k.run("topics --describe --topic made").prints(`PartitionCount: 3 ReplicationFactor: 3 Configs: .*retention.ms=7200000`,
		`Partition: 2 Leader: \d Replicas: \d,\d,\d Isr: \d,\d,\d`)
	k.run("topics --describe --under-replicated-partitions").prints().omits("Partition")
	k.run("topics --describe --under-min-isr-partitions").prints().omits("Partition")
	k.run("topics --delete --topic made").prints()
	k.run("topics --list").prints().omits("made")
	k.run("topics --describe --topic made").ends(1, "does not exist")
}

func tryConfigs(k kafkaTools, c *cluster) {
	c.create("tuned", c.Brokers[:1])
	k.run("configs --alter --topic tuned --add-config cleanup.policy=[compact,delete],max.message.bytes=500,fsync=interval").prints("Completed updating")
	k.run("configs --describe --topic tuned").prints("^ cleanup.policy=compact,delete ", "^ max.message.bytes=500 ", "^ fsync=interval ")
	big := &kgo.Record{Topic: "tuned", Key: []byte("k"), Value: numbered(1, 1000)}
	if err := connect(k.t, c.Brokers[0]).ProduceSync(bounded(k.t), big).FirstErr(); !strings.Contains(fmt.Sprint(err), "MESSAGE_TOO_LARGE") {
		k.t.Errorf("a record over the new limit got %v", err)
	}
	k.run("configs --alter --topic tuned --delete-config max.message.bytes").prints("Completed updating")
	k.run("configs --describe --topic tuned --all").prints("^ max.message.bytes=1048588 ")
	k.run("configs --describe --entity-type topics").prints("topic tuned are")
	k.run("configs --alter --topic tuned --add-config retention.sm=1").ends(1, "the nearest is retention.ms")

	k.run("configs --alter --broker-defaults --add-config log.retention.bytes=9000000000").prints("Completed updating")
	k.run("configs --alter --broker 2 --add-config log.roll.ms=86400000").prints("Completed updating")
	k.run("configs --describe --entity-type brokers").prints("^ log.roll.ms=86400000 ", "^ log.retention.bytes=9000000000 ")
	k.run("configs --describe --broker 2 --all").prints("^ node.id=2 ")
	k.run("configs --describe --topic tuned --all").prints("^ retention.bytes=9000000000 .*DYNAMIC_DEFAULT_BROKER_CONFIG")
	k.run("configs --alter --broker 2 --add-config num.replica.fetchers=4").ends(1, "a setting of Kafka's that Weir does not have")

	k.run("configs --alter --user ann --add-config SCRAM-SHA-512=[password=secret]").prints("Completed updating")
	k.run("configs --alter --client slow --add-config producer_byte_rate=1024").prints("Completed updating")
	k.run("configs --describe --entity-type users").prints("'ann' are SCRAM-SHA-512=iterations=4096")
	k.run("configs --describe --entity-type clients").prints("'slow' are producer_byte_rate=1024.0")

	k.run("configs --alter --group future --add-config share.retry.backoff.ms=250").prints("Completed updating")
	k.run("configs --describe --entity-type groups").prints("group future are", "^ share.retry.backoff.ms=250 ") // though it has never had a member
	k.run("configs --describe --group nobody").prints("'nobody' doesn't exist")
	k.run("configs --describe --entity-type client-metrics").prints()
}

func tryConsole(k kafkaTools, c *cluster) {
	c.create("typed", c.Brokers[:1])
	k.feed("lang:fr\tcafé\tau lait\nlang:en\ttea\tNULL\n", "console-producer --topic typed --compression-codec zstd",
		"--reader-property parse.headers=true --reader-property parse.key=true --reader-property null.marker=NULL").prints()
	var stored []string
	readTopic(k.t, c.Brokers[0], "typed", func(r *kgo.Record) {
		stored = append(stored, fmt.Sprintf("%s %s %s %t", r.Headers, r.Key, r.Value, r.Value == nil))
	})
	if want := []string{"[{lang fr}] café au lait false", "[{lang en}] tea  true"}; !slices.Equal(stored, want) {
		k.t.Errorf("stored %q, want %q", stored, want)
	}
	for _, protocol := range []string{"classic", "consumer"} {
		k.run("console-consumer --topic typed --from-beginning --max-messages 2 --command-property group.protocol="+protocol,
			"--formatter-property print.key=true --formatter-property print.headers=true").prints("^lang:fr café au lait\nlang:en tea null\nProcessed a total of 2 ")
	}
	k.run("console-consumer --topic typed --partition 0 --offset 1 --max-messages 1 --formatter-property print.offset=true").prints("^Offset:1 null$")
}

// fillTimed makes a topic of ten records, whose values are their offsets and whose times are the hours of 2026-01-01.
func fillTimed(c *cluster, topic string) (start time.Time) {
	start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	c.create(topic, c.Brokers[1:2], "retention.ms", "-1")
	client := connect(c.t, c.Brokers[0])
	for i := range 10 {
		r := &kgo.Record{Topic: topic, Value: fmt.Append(nil, i), Timestamp: start.Add(time.Duration(i) * time.Hour)}
		check(c.t, client.ProduceSync(bounded(c.t), r).FirstErr())
	}
	return start
}

func tryConsumerGroups(k kafkaTools, c *cluster) {
	fillTimed(c, "read")
	k.run("console-consumer --topic read --group readers --from-beginning --max-messages 4").prints("^0\n1\n2\n3\n")
	k.run("consumer-groups --list --state").prints("^readers Empty$")
	k.run("groups --list").prints("^readers Classic consumer$")
	k.run("consumer-groups --describe --group readers").prints("^readers read 0 4 10 6 ")

	const reset = "consumer-groups --group readers --topic read --reset-offsets"
	k.run(reset, "--to-latest --dry-run").prints("^readers read 0 10$")
	for _, move := range [][2]string{
		{"--shift-by -1", "3"}, {"--to-earliest", "0"}, {"--to-latest", "10"}, {"--to-offset 2", "2"}, {"--to-datetime 2026-01-01T06:30:00.000Z", "7"},
	} {
		k.run(reset, move[0], "--execute").prints("^readers read 0 " + move[1] + "$")
	}
	k.run("console-consumer --topic read --group readers --max-messages 1").prints("^7\nProcessed")

	member := connect(k.t, c.Brokers[0], kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("read"), kgo.ClientID("live"), kgo.DisableAutoCommit())
	check(k.t, member.PollFetches(bounded(k.t)).Err())
	k.run("consumer-groups --describe --group readers --members --verbose").prints(`^readers live-\S+ /127.0.0.1 live 1 .*read:0`)
	k.run("consumer-groups --describe --group readers --state").prints(`cooperative-sticky Stable 1$`)
	k.run(reset, "--to-earliest --execute").ends(0, "can only be reset if the group 'readers' is inactive")
	member.Close()

	k.run("consumer-groups --delete-offsets --group readers --topic read").prints("read 0 Successful")
	k.run("consumer-groups --describe --group readers").prints().omits("readers read 0")
	k.run("consumer-groups --delete --group readers").prints("was successful")
	k.run("consumer-groups --list").prints().omits("readers")
}

func tryShareGroups(k kafkaTools, c *cluster) {
	fillTimed(c, "jobs")
	k.run("features upgrade --feature share.version=2").prints("was upgraded")
	k.run("configs --alter --group workers --add-config share.auto.offset.reset=earliest").prints("Completed updating")
	k.run("configs --describe --group workers").prints("^ share.auto.offset.reset=earliest ")
	k.run("console-share-consumer --topic jobs --group workers --max-messages 10").prints("^0\n1\n2\n", "^9\nProcessed a total of 10 ")
	k.run("configs --describe --entity-type groups").prints("group workers are")
	k.run("share-groups --list --state").prints("^workers Empty$")
	k.run("share-groups --describe --group workers").prints("^workers jobs 0 10 0$")
	k.run("share-groups --describe --group workers --state").prints("Empty 0$")
	k.run("share-groups --reset-offsets --group workers --topic jobs --to-datetime 2026-01-01T06:30:00.000Z --execute").prints("^workers jobs 0 7$")
	k.run("console-share-consumer --topic jobs --group workers --max-messages 3").prints("^7\n8\n9\n")
	k.run("share-groups --delete-offsets --group workers --topic jobs").prints("jobs Successful")
	k.run("share-groups --describe --group workers").prints().omits("workers jobs 0")
	k.run("share-groups --delete --group workers").prints("was successful")
	k.run("share-groups --list").prints().omits("workers")
}

func tryOffsets(k kafkaTools, c *cluster) {
	start := fillTimed(c, "trimmed")
	k.run("delete-records --offset-json-file", writeLines(k.t, `{"version":1,"partitions":[{"topic":"trimmed","partition":0,"offset":3}]}`)).
		prints("trimmed-0 low_watermark: 3")
	for at, offset := range map[string]int{"earliest": 3, "latest": 10, "max-timestamp": 9, fmt.Sprint(start.Add(5 * time.Hour).UnixMilli()): 5} {
		k.run("get-offsets --topic trimmed --time", at).prints(fmt.Sprintf("^trimmed:0:%d$", offset))
	}
	size := len(storedBytes(k.t, c.Brokers[1], "trimmed", 0))
	k.run("log-dirs --describe --topic-list trimmed --broker-list 2").prints(c.Brokers[1].DataDir, fmt.Sprintf(`"partition":"trimmed-0","size":%d,`, size))
}

func tryMoves(k kafkaTools, c *cluster) {
	const records = 4000 // more than one reply to a follower holds, so a throttle keeps a move from ending
	k.run("topics --create --topic moved --replica-assignment 1:2").prints("Created")
	writeFilling(k.t, c.Brokers[0], "moved", records)
	k.run("reassign-partitions --generate --broker-list 2,3 --topics-to-move-json-file", writeLines(k.t, `{"version":1,"topics":[{"topic":"moved"}]}`)).
		prints(`"replicas":\[1,2\]`, `"replicas":\[(2,3|3,2)\]`)
	plan := func(replicas string) string {
		return "--reassignment-json-file " + writeLines(k.t, `{"version":1,"partitions":[{"topic":"moved","partition":0,"replicas":[`+replicas+`]}]}`)
	}
	move := func(plan, flags string) (rollback string) {
		started := k.run("reassign-partitions --execute", flags, plan).prints("Successfully started")
		eventually(k.t, "the move is complete", func() bool { return k.run("reassign-partitions --verify", plan).prints().has("moved-0 is completed") })
		return "--reassignment-json-file " + writeLines(k.t, regexp.MustCompile(`{.*}`).FindString(started.Output))
	}

	k.run("reassign-partitions --execute --throttle 1000", plan("1,3")).prints("Successfully started")
	k.run("reassign-partitions --list").prints("^moved-0: replicas: 1,3,2. adding: 3. removing: 2.$")
	k.run("reassign-partitions --cancel", plan("1,3")).prints("Successfully cancelled")
	k.run("reassign-partitions --list").prints("No partition reassignments found")

	rollback := move(plan("2,3"), "--throttle 50000000")
	k.run("configs --describe --entity-type brokers").prints().omits("throttled")
	checkFilled(k.t, c.Brokers[0], "moved", records)
	k.run("topics --describe --topic moved").prints("Leader: 2 Replicas: 2,3 ")

	move(plan("3,2"), "")
	k.run("leader-election --election-type preferred --topic moved --partition 0").prints(`Successfully completed leader election \(PREFERRED\) for partitions moved-0`)
	c.await("moved", func(p launch.Partition) bool { return p.Leader == 3 })
	k.run("leader-election --election-type unclean --topic moved --partition 0").prints("Valid replica already elected")

	move(rollback, "") // which names the brokers' folders
	k.run("topics --describe --topic moved").prints("Replicas: 1,2 ")
}

func tryTransactions(k kafkaTools, c *cluster) {
	c.create("pending", c.Brokers[:1])
	open := func(id string) {
		client := connect(k.t, c.Brokers[0], kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute))
		check(k.t, client.BeginTransaction())
		check(k.t, client.ProduceSync(bounded(k.t), &kgo.Record{Topic: "pending", Value: []byte("never committed")}).FirstErr())
	}
	open("first")
	k.run("transactions list").prints(`^first \d \d+ Ongoing$`)
	k.run("transactions describe --transactional-id first").prints(`first \d+ \d+ Ongoing 600000 .* pending-0$`)
	k.run("transactions describe-producers --topic pending --partition 0").prints(`^\d+ \d+ -?\d+ 0 \d+ 0$`)
	k.run("transactions find-hanging --broker-id 2 --max-transaction-timeout 0").prints("^Topic ").omits("pending")
	k.run("transactions forceTerminateTransaction --transactionalId first").prints()
	k.run("transactions list").prints().omits("Ongoing")

	open("second")
	k.run("transactions abort --topic pending --partition 0 --start-offset 2").prints()
	k.feed("after\n", "console-producer --topic pending").prints()
	k.run("console-consumer --topic pending --from-beginning --max-messages 1 --isolation-level read_committed").prints("^after$")
}

func tryCluster(k kafkaTools, c *cluster) {
	k.run("features describe").prints("Feature: group.version .* FinalizedVersionLevel: 1 ", "Feature: transaction.version .* FinalizedVersionLevel: 2 ")
	k.run("features upgrade --feature transaction.version=2").prints("transaction.version was upgraded to 2")
	k.run("features downgrade --feature transaction.version=1").ends(1, "always at level 2")
	k.run("cluster cluster-id @").prints(`^Cluster ID: \S{22}$`)
	k.run("cluster list-endpoints @").prints(`^3 ` + strings.Replace(c.Brokers[2].Addr, ":", " ", 1))
	k.run("broker-api-versions").prints(`\(id: 3 `, `Produce\(0\): 0 to 13 \[usable: 13\]`)
}

func tryPerf(k kafkaTools, c *cluster) {
	c.create("measured", c.Brokers)
	records := testsize.Pick(2000, 200_000)
	k.run(fmt.Sprint("producer-perf-test --topic measured --record-size 1000 --throughput -1 --num-records ", records)).prints(fmt.Sprintf("^%d records sent", records))
	if n := countRecords(k.t, c.Brokers[0], "measured"); n != records {
		k.t.Errorf("the topic has %d records, want %d", n, records)
	}
	k.run(fmt.Sprint("consumer-perf-test --topic measured --timeout ", patience.Milliseconds(), " --num-records ", records)).prints(fmt.Sprintf(`^([^,]+, ){4}%d, `, records))
	k.run("producer-perf-test --topic measured --record-size 10 --throughput -1 --num-records 50 --transactional-id perf").prints("^50 records sent")
	k.run("transactions list").prints(`^perf \d \d+ (Prepare|Complete)Commit$`)
	k.run("e2e-latency --topic measured --num-records 10 --producer-acks all --record-size 100").prints("^Avg latency: ")
}
