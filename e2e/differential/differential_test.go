//go:build e2e

package differential

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/testsize"
)

type scenario struct {
	name    string
	play    func(*sequence)
	seeds   uint64 // in the short form
	old     bool   // it sends versions that Kafka 4 dropped
	alone   bool   // it and other sequences would change each other's answers
	secured bool   // it needs brokers with SASL and ACLs
}

var scenarios = []scenario{
	{name: "cluster", play: playCluster, seeds: 2, old: true},
	{name: "topics", play: playTopics, seeds: 4, old: true},
	{name: "settings", play: playTopicSettings, seeds: 4, old: true},
	{name: "broker-settings", play: playBrokerSettings, seeds: 1, alone: true},
	{name: "log", play: playLog, seeds: 8, old: true},
	{name: "sessions", play: playFetchSessions, seeds: 4},
	{name: "idempotence", play: playIdempotence, seeds: 4},
	{name: "offsets", play: playOffsets, seeds: 4, old: true},
	{name: "classic", play: playClassicGroup, seeds: 6},
	{name: "consumers", play: playConsumerGroup, seeds: 6},
	{name: "protocols", play: playBothProtocols, seeds: 2},
	{name: "group-settings", play: playGroupSettings, seeds: 2},
	{name: "share-members", play: playShareGroup, seeds: 4},
	{name: "share-offsets", play: playShareOffsets, seeds: 2},
	{name: "share-delivery", play: playShareDelivery, seeds: 4},
	// Kafka verifies writes in bundles, and words each refusal for the version of the bundle's first.
	{name: "transactions", play: playTransactions, seeds: 5, alone: true},
	{name: "markers", play: playMarkers, seeds: 2, old: true},
	{name: "commits", play: playCommits, seeds: 1},
	{name: "unsecured", play: playUnsecured, seeds: 1},

	{name: "acls", play: playACLs, seeds: 1, secured: true, alone: true},
	{name: "quotas", play: playQuotas, seeds: 1, secured: true, alone: true},
	{name: "logins", play: playLogins, seeds: 1, secured: true, alone: true},
	{name: "users", play: playUsers, seeds: 1, secured: true},
	{name: "stranger", play: playStranger, seeds: 1, secured: true},
	{name: "rights", play: playRights, seeds: uint64(len(grants)), secured: true, alone: true},
}

// fullFactor is how many times more seeds WEIR_TEST_FULL=1 plays.
const fullFactor = 10

// uncompared lists what Weir advertises, but for which no two successful answers are compared.
var uncompared = map[kmsg.Key][]int16{
	kmsg.Produce:          {0, 1, 2}, // refused, and advertised only for librdkafka's sake
	kmsg.OffsetCommit:     {0},       // Kafka serves these two only with ZooKeeper
	kmsg.OffsetFetch:      {0},
	kmsg.UnregisterBroker: {0}, // only its refusal is compared: success would remove the one broker
}

func TestAnswersMatchKafka(t *testing.T) {
	binary, tally := buildWeir(t), &tally{compared: map[apiVersion]exchange{}, allowed: map[string]int{}}
	kafka, weir := serveShares(t, newKafka(t, "../../.cache/kafka")), serveShares(t, newWeir(t, binary))
	weirs, kafkas := advertised(t, weir), advertised(t, kafka)
	current := &rig{kafkaAddr: kafka, weirAddr: weir, tally: tally, versions: filter(weirs, func(key, v int16) bool {
		return slices.Contains(kafkas[key], v) && (key != kmsg.Produce.Int16() || v >= 3)
	})}
	t.Run("the page lists the APIs", func(t *testing.T) { checkAPITable(t, weirs) })
	t.Run("the page lists the defaults that differ", current.checkDefaults)
	t.Run("4.4", current.play)

	t.Run("secured", func(t *testing.T) {
		secured := *current
		secured.kafkaAddr, secured.kafkaSASL = serveSecured(t, newKafka(t, "../../.cache/kafka", kafkaLogins...))
		secured.weirAddr, secured.weirSASL = serveSecured(t, newWeir(t, binary))
		secured.play(t)
	})

	t.Run("3.9", func(t *testing.T) {
		old := &rig{kafkaAddr: serve(t, newKafka(t, "../../.cache/kafka-3.9")), weirAddr: serve(t, newWeir(t, binary)), old: true, tally: tally}
		olds := advertised(t, old.kafkaAddr)
		old.versions = filter(weirs, func(key, v int16) bool { return slices.Contains(olds[key], v) && !slices.Contains(kafkas[key], v) })
		for key, dropped := range old.versions {
			if len(dropped) == 0 && len(current.versions[key]) > 0 { // scenarios need the other APIs too
				old.versions[key] = current.versions[key][:1]
			}
		}
		old.play(t)
	})

	t.Run("a broker that behaves differently is caught", func(t *testing.T) {
		changed := *current
		changed.weirAddr = serve(t, newWeir(t, binary, "num.partitions=2"))
		s, caught := newSequence(t, &changed, "changed", 0), ""
		s.differ = func(_ kmsg.Request, found []difference) { caught += lines(found) }
		s.createTopic(-1)
		if !strings.Contains(caught, "Metadata.Topics.Partitions") {
			t.Errorf("a topic with a partition too many gave only these differences:\n%s", caught)
		}
	})

	if strings.Contains(flag.Lookup("test.run").Value.String(), "/") || t.Failed() {
		return // the rest is about a whole run
	}
	t.Logf("compared %d answers, in %d versions of %d APIs; differences allowed: %v", tally.exchanges, len(tally.compared), len(weirs), tally.allowed)
	t.Run("a change to any field is caught", func(t *testing.T) { changeEachField(t, tally.compared) })
	t.Run("every advertised version was compared", func(t *testing.T) {
		for _, key := range slices.Sorted(maps.Keys(weirs)) {
			for _, v := range weirs[key] {
				_, compared := tally.compared[apiVersion{key, v}]
				if listed := slices.Contains(uncompared[kmsg.Key(key)], v); compared == listed {
					t.Errorf("%s v%d: compared is %t, and listed as uncompared is %t", kmsg.NameForKey(key), v, compared, listed)
				}
			}
		}
	})
	t.Run("every rule was needed", func(t *testing.T) {
		for _, r := range rules {
			if tally.allowed[r.name] == 0 {
				t.Errorf("rule %s allowed nothing", r.name)
			}
		}
	})
}

// play runs the sequences. Those that must be alone have ended before the parallel ones begin.
func (r *rig) play(t *testing.T) {
	for _, sc := range scenarios {
		if r.old && !sc.old || sc.secured != (r.kafkaSASL != "") {
			continue
		}
		if testsize.Full() {
			sc.seeds *= fullFactor
		}
		for seed := range sc.seeds {
			t.Run(fmt.Sprint(sc.name, "-", seed), func(t *testing.T) {
				if !sc.alone {
					t.Parallel()
				}
				s := newSequence(t, r, sc.name, seed)
				sc.play(s)
				s.cleanUp()
			})
		}
	}
}
