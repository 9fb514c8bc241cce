package config

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// ignoredIn lists the names in a load's warnings, each as often as it is there.
func ignoredIn(l *Loaded) (names []string) {
	for _, warning := range l.Warnings {
		if match := regexp.MustCompile(`^ignoring (.*?): `).FindStringSubmatch(warning); match != nil {
			names = append(names, strings.Split(match[1], ", ")...)
		}
	}
	slices.Sort(names)
	return names
}

func addresses(b *Broker) (all []string) {
	for _, l := range b.Listeners {
		all = append(all, l.Name+" "+l.Address+" "+l.Advertise)
	}
	return all
}

func TestNoNameIsInTwoTables(t *testing.T) {
	seen := map[string]bool{}
	for _, f := range foreignTable {
		for name := range strings.FieldsSeq(f.names) {
			if _, own := brokerKeys[name]; own || seen[name] {
				t.Errorf("%s is defined twice", name)
			}
			seen[name] = true
		}
	}
}

func TestKafkasShippedFileLoads(t *testing.T) {
	from := Sources{File: "testdata/kraft-single.properties"}
	_, err := Load(from)
	wantError(t, err, "other hosts could reach :9092")

	from.Flags = map[string]string{"insecure": "true"}
	l := mustLoad(t, from)
	wantEqual(t, addresses(mustParse(t, l.Values)), []string{"PLAINTEXT :9092 localhost:9092"})
	wantEqual(t, ignoredIn(l), []string{"controller.listener.names", "controller.quorum.bootstrap.servers", "num.recovery.threads.per.data.dir", "process.roles"})

	from.Flags = map[string]string{"listen": "127.0.0.1:9092"}
	wantEqual(t, addresses(mustParseLoaded(t, from)), []string{"PLAINTEXT 127.0.0.1:9092 localhost:9092"})
}

func TestANodeOfAQuorumNeedsZooKeeper(t *testing.T) {
	from := Sources{File: "testdata/kraft-cluster.properties"}
	_, err := Load(from)
	wantError(t, err, "kraft-cluster.properties: controller.quorum.voters cannot be ignored: each broker would be a cluster of its own")

	from.Flags = map[string]string{"zookeeper": "localhost:2181/weir"}
	l := mustLoad(t, from)
	b := mustParse(t, l.Values)
	wantEqual(t, addresses(b), []string{"CLIENTS :9092 kafka-2.example:9092", "BROKERS :9093 kafka-2.example:9093"})
	wantEqual(t, []any{b.ID, b.PeerListener.Name, b.Security.On, b.Transactions.StateTopic.MinISR, b.Topic(nil, nil).MaxMessageBytes},
		[]any{int32(2), "BROKERS", true, 2, int64(10485760)})
	wantEqual(t, ignoredIn(l), strings.Fields(`controller.listener.names controller.quorum.voters log.cleaner.threads log.preallocate metadata.log.dir
		num.replica.fetchers process.roles queued.max.requests remote.log.storage.system.enable replica.fetch.max.bytes replica.selector.class
		ssl.endpoint.identification.algorithm`))
}

func TestAFileOfKafka3Loads(t *testing.T) {
	l := mustLoad(t, Sources{File: "testdata/zookeeper.properties"})
	wantEqual(t, mustParse(t, l.Values).ID, 0)
	wantEqual(t, len(ignoredIn(l)), 6)
	if last := l.Warnings[len(l.Warnings)-1]; !strings.Contains(last, "only this host can connect, though clients are sent to kafka-0.example:9092") {
		t.Errorf("the last warning is %q", last)
	}
}

func TestWhatWouldMisleadIsRefusedFromEverySource(t *testing.T) {
	for setting, advice := range map[string]string{
		"process.roles=controller":                     "run only the brokers",
		"process.roles=broker":                         "zookeeper.connect=",
		"controller.quorum.bootstrap.servers=a:1,b:1":  "zookeeper.connect=",
		"log.dirs=/a,/b":                               "RAID",
		"remote.log.storage.system.enable=TRUE":        "no tiered storage",
		"create.topic.policy.class.name=x":             "use ACLs",
		"config.providers.vault.param.token=hunter2":   "WEIR_* variables",
		"max.connection.creation.rate=10":              "max.connections.per.ip",
		"log.message.timestamp.difference.max.ms=1000": "log.message.timestamp.before.max.ms",
		"advertised.host.name=a":                       "advertised.listeners",
	} {
		wantRefusedFromEverySource(t, setting, advice)
	}
}

func TestANameInSeveralSourcesIsIgnoredOnce(t *testing.T) {
	l := mustLoad(t, Sources{
		File: writeFile(t, "num.replica.fetchers=2"), Environ: []string{"WEIR_NUM_REPLICA_FETCHERS=3", "WEIR_BACKGROUND_THREADS=1"},
		Set: Values{"num.replica.fetchers": "4"},
	})
	wantEqual(t, ignoredIn(l), []string{"background.threads", "num.replica.fetchers"})
	wantEqual(t, l.Values, serveDefaults)
}

func TestEveryFaultOfAFileIsReportedAtOnce(t *testing.T) {
	_, err := Load(Sources{File: writeFile(t, "num.replica.fetcher=2\nport=9092\nssl.key.password=x\nlistener.name.plaintext.max.connections=5")})
	for _, want := range []string{"the nearest is num.replica.fetchers", "port cannot be ignored", usePEM, "set max.connections for the whole broker"} {
		wantError(t, err, want)
	}
}

func TestNothingIsIgnoredWhereNoWarningWouldBeSeen(t *testing.T) {
	_, err := ParseBroker(Values{"background.threads": "2"})
	wantError(t, err, "background.threads is a setting of Kafka's that Weir does not have: remove it, since Weir has other")
	wantError(t, ValidateDynamic(Values{"num.replica.fetchers": "2"}), "followers copy over one stream")
	wantError(t, ValidateTopic(Values{"message.format.version": "3.0"}), "one format for records")
}
