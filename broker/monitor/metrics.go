package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/latency"
)

// maxLabelRunes bounds a group's id in a label.
const maxLabelRunes = 255

// Metrics returns the handler of /metrics. It has a registry of its own, since a process may have several brokers.
func (m *Monitor) Metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A compressor would take more memory than all the rest, to save some tens of kilobytes.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

type collector struct{ *Monitor }

// Describe announces nothing, which lets each metric be defined in one place, with its value.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c.collectTraffic(out)
	c.collectCluster(out)
	c.collectLogs(out)
	c.collectGroups(out)
}

func (m *Monitor) collectTraffic(out scrape) {
	v := m.vitals()
	counter(out, "produced_records_total", "Records that producers have had stored.", v.ProducedRecords)
	counter(out, "produced_bytes_total", "Bytes of their batches, as stored.", v.ProducedBytes)
	counter(out, "produce_errors_total", "Batches that were refused, or whose commit failed.", v.ProduceErrors)
	counter(out, "fetched_bytes_total", "Bytes of batches sent to consumers.", v.FetchedBytes)
	counter(out, "network_received_bytes_total", "Bytes received on the Kafka ports.", v.ReceivedBytes)
	for via, bytes := range map[string]uint64{"sendfile": v.SendfileBytes, "write": v.WrittenBytes} {
		counter(out, "network_sent_bytes_total", "Bytes sent on the Kafka ports, to followers too.", bytes, label{"via", via})
	}
	gauge(out, "connections", "Open connections to the Kafka ports.", v.Connections)
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if tally := m.latencyOf(key); tally.Count() > 0 || key == kmsg.Produce || key == kmsg.Fetch {
			histogram(out, "request_duration_seconds", "Time from taking a request to queueing its reply, waits included.", tally, label{"api", key.Name()})
		}
	}
	histogram(out, "sync_duration_seconds", "Time that the disk takes to sync a file or the volume.", v.Syncs)
	if v.DiskBytes > 0 {
		gauge(out, "disk_size_bytes", "Size of the data folder's volume.", v.DiskBytes)
		gauge(out, "disk_free_bytes", "Free space on the data folder's volume.", v.DiskFreeBytes)
	}
}

func (m *Monitor) collectCluster(out scrape) {
	im := m.parts.Image()
	gauge(out, "ready", "1 if /readyz answers 200.", oneIf(m.parts.Ready() == nil))
	gauge(out, "controller", "1 if this broker is the controller.", oneIf(m.parts.Controller()))
	brokers := map[string]int{}
	for _, b := range im.Brokers {
		brokers[stateOf(b)]++
	}
	for _, state := range []string{stateUp, stateStopping, stateDown} {
		gauge(out, "cluster_brokers", "Brokers of the cluster.", brokers[state], label{"state", state})
	}
	var all, led Health
	for t := range im.Topics() {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if all.add(im, p); p.Leader == m.parts.Settings.ID {
				led.add(im, p)
			}
		}
	}
	gauge(out, "cluster_topics", "Topics of the cluster.", im.TopicCount())
	gauge(out, "cluster_partitions", "Partitions of the cluster.", all.Partitions)
	gauge(out, "cluster_offline_partitions", "Partitions of the cluster that have no leader.", all.Offline)
	gauge(out, "led_partitions", "Partitions that this broker leads.", led.Partitions)
	gauge(out, "under_replicated_partitions", "Partitions led here with a replica out of sync.", led.UnderReplicated)
	gauge(out, "under_min_isr_partitions", "Partitions led here with too few replicas in sync to commit.", led.UnderMinISR)
}

func (m *Monitor) collectLogs(out scrape) {
	var replicas, lag, bytes, damaged int64
	for t := range m.parts.Image().Topics() {
		for _, replica := range m.parts.Replicas.Replicas(t.ID) {
			if replica != nil {
				replicas, lag = replicas+1, lag+replica.Lag()
			}
		}
	}
	byTopic := map[string]int64{}
	for _, log := range m.parts.Store.Logs() {
		size := log.Size()
		byTopic[log.Name().Topic] += size
		bytes, damaged = bytes+size, damaged+oneIf(log.Flawed())
	}
	gauge(out, "replicas", "Replicas on this broker.", replicas)
	gauge(out, "replica_lag_records", "Committed records that this broker's followers have yet to copy.", lag)
	gauge(out, "damaged_replicas", "Replicas on this broker with records that cannot be read.", damaged)
	gauge(out, "log_bytes", "Bytes in this broker's segments.", bytes)
	for _, topic := range m.greatest(byTopic) {
		gauge(out, "topic_bytes", "Bytes in this broker's segments, of the largest topics.", byTopic[topic], label{"topic", topic})
	}
}

func (m *Monitor) collectGroups(out scrape) {
	var all Lag
	groups, lags, members := m.surveyGroups().Groups, map[string]int64{}, map[string]int{}
	for _, g := range groups {
		lag := g.unread()
		for _, inTopic := range g.ByTopic {
			lag.add(inTopic)
		}
		name := labelOf(g.ID)
		lags[name] += lag.Records
		members[name] += g.Members
		all.add(lag)
	}
	gauge(out, "groups", "Groups that this broker coordinates.", len(groups))
	gauge(out, "all_groups_lag_records", "The lag of all of them together.", all.Records)
	gauge(out, "all_groups_unknown_lags", "Their offsets that count in no lag, since the partition's leader has not answered.", all.Unknown)
	for _, name := range m.greatest(lags) {
		gauge(out, "group_lag_records", "Offsets between a group's commits and its partitions' ends, for those furthest behind.", lags[name], label{"group", name})
		gauge(out, "group_members", "Members of the groups that are furthest behind.", members[name], label{"group", name})
	}
}

// labelOf makes an id valid and short. Groups that come to share a label are added up.
func labelOf(id GroupID) string {
	return fmt.Sprintf("%.*s", maxLabelRunes, strings.ToValidUTF8(string(id), "\uFFFD"))
}

// greatest returns the names that get a series of their own.
func (m *Monitor) greatest(values map[string]int64) []string {
	names := slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(cmp.Compare(values[b], values[a]), cmp.Compare(a, b)) })
	return names[:min(len(names), m.parts.Settings.MetricsMaxNames)]
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

type (
	scrape = chan<- prometheus.Metric
	label  struct{ name, value string }
)

func describe(name, help string, labels []label) *prometheus.Desc {
	fixed := prometheus.Labels{}
	for _, l := range labels {
		fixed[l.name] = l.value
	}
	return prometheus.NewDesc("weir_"+name, help, nil, fixed)
}

func counter(out scrape, name, help string, value uint64, labels ...label) {
	out <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.CounterValue, float64(value))
}

func gauge[N int | int64](out scrape, name, help string, value N, labels ...label) {
	out <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.GaugeValue, float64(value))
}

func histogram(out scrape, name, help string, tally latency.Tally, labels ...label) {
	upTo, below := map[float64]uint64{}, uint64(0)
	for i, bound := range latency.Bounds {
		below += tally.Counts[i]
		upTo[bound.Seconds()] = below
	}
	out <- prometheus.MustNewConstHistogram(describe(name, help, labels), tally.Count(), tally.Seconds, upTo)
}
