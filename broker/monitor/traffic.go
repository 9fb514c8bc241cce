package monitor

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/latency"
)

// Traffic counts what the sessions of one event loop serve. A session that is lent to a goroutine
// goes on counting here, hence the atomics.
type Traffic struct {
	ProducedRecords, ProducedBytes atomic.Uint64
	ProduceErrors                  atomic.Uint64
	FetchedBytes                   atomic.Uint64

	requests [kmsg.MaxKey + 1]latency.Histogram
	_        [128]byte // keeps the next loop's counters out of these cache lines
}

// Traffic returns an event loop's counters.
func (m *Monitor) Traffic(loop int) *Traffic { return &m.traffic[loop] }

// Requests are requests of one API that arrived together, and are to be counted once they are answered.
// Those of a pipelining client cost one reading of the clock between them. The zero value is none.
type Requests struct {
	Key     kmsg.Key
	Arrived time.Time
	Count   int
}

// Answered counts the requests, and leaves none. Keys that are not Kafka's are left out.
func (t *Traffic) Answered(r *Requests) {
	if r.Count > 0 && uint(r.Key) < uint(len(t.requests)) {
		t.requests[r.Key].Add(time.Since(r.Arrived), r.Count)
	}
	r.Count = 0
}

func (m *Monitor) latencyOf(key kmsg.Key) (all latency.Tally) {
	for i := range m.traffic {
		all.Include(&m.traffic[i].requests[key])
	}
	return all
}
