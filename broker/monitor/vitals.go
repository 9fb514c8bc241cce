package monitor

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/latency"
	"github.com/weir-mq/weir/netpoll"
)

// Vitals are the numbers about a broker that cost next to nothing to read. Its counts are since it started.
type Vitals struct {
	StartedMs     int64   `json:"started_ms"`
	UptimeSeconds float64 `json:"uptime_seconds"` // by a clock that does not jump, so good for rates

	ProducedRecords uint64 `json:"produced_records"`
	ProducedBytes   uint64 `json:"produced_bytes"`
	ProduceErrors   uint64 `json:"produce_errors"`
	FetchedBytes    uint64 `json:"fetched_bytes"`
	netpoll.Stats

	Produces latency.Tally `json:"produces"`
	Syncs    latency.Tally `json:"syncs"`

	// Both are 0 if the system does not tell.
	DiskBytes     int64 `json:"disk_bytes"`
	DiskFreeBytes int64 `json:"disk_free_bytes"`
}

func (m *Monitor) vitals() *Vitals {
	v := &Vitals{
		StartedMs: m.started.UnixMilli(), UptimeSeconds: time.Since(m.started).Seconds(),
		Produces: m.latencyOf(kmsg.Produce), Syncs: m.parts.Store.Syncs(),
	}
	for i := range m.traffic {
		t := &m.traffic[i]
		v.ProducedRecords += t.ProducedRecords.Load()
		v.ProducedBytes += t.ProducedBytes.Load()
		v.ProduceErrors += t.ProduceErrors.Load()
		v.FetchedBytes += t.FetchedBytes.Load()
	}
	if server := m.server.Load(); server != nil {
		v.Stats = server.Stats()
	}
	if total, free, err := m.parts.Store.Space(); err == nil {
		v.DiskBytes, v.DiskFreeBytes = total, free
	}
	return v
}
