package bench

import (
	"fmt"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Percentiles describes a set of times, in milliseconds.
type Percentiles struct {
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99.9"`
	Max  float64 `json:"max"`
}

// String gives the percentiles on one line.
func (p *Percentiles) String() string {
	return fmt.Sprintf("p50 %.3f ms, p99 %.3f ms, p99.9 %.3f ms, max %.3f ms", p.P50, p.P99, p.P999, p.Max)
}

// histogram collects times from several goroutines.
type histogram struct {
	mu     sync.Mutex
	micros *hdrhistogram.Histogram
}

func newHistogram() *histogram {
	return &histogram{micros: hdrhistogram.New(1, time.Hour.Microseconds(), 3)}
}

func (h *histogram) add(d time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_ = h.micros.RecordValue(min(max(d, 0), time.Hour).Microseconds()) // fails only out of range
}

func (h *histogram) percentiles() *Percentiles {
	ms := func(percentile float64) float64 { return float64(h.micros.ValueAtPercentile(percentile)) / 1000 }
	return &Percentiles{P50: ms(50), P99: ms(99), P999: ms(99.9), Max: ms(100)}
}
