package bench

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"
)

// Window is the stretch over which the slowest rate is taken, the same as in Kafka's ProducerPerformance.
const Window = 5 * time.Second

// Result is what a run measured.
type Result struct {
	Records          int64   `json:"records"`
	Seconds          float64 `json:"seconds"`
	RecordsPerSecond float64 `json:"records_per_second"`
	MBPerSecond      float64 `json:"mb_per_second"` // 10^6 bytes of values, before compression
	// SlowestWindow is the records a second in the worst Window, or in the whole run if that is lower.
	SlowestWindow  float64 `json:"slowest_window_records_per_second"`
	UntimedRecords int64   `json:"untimed_records,omitzero"` // written before the clock started
	WrittenBytes   int64   `json:"written_bytes"`            // of the batches sent to the topic

	BrokerCPUSeconds    float64 `json:"broker_cpu_seconds,omitzero"` // user and system, of Load.PIDs
	GeneratorCPUSeconds float64 `json:"generator_cpu_seconds"`
	BrokerMemoryBytes   int64   `json:"broker_memory_bytes,omitzero"` // anonymous and resident, as the clock stops

	// Latency sets these: the time from when a batch was due until its answer, and until a consumer had it.
	// Transactions sets the first.
	Acknowledged *Percentiles `json:"acknowledged_ms,omitempty"`
	Delivered    *Percentiles `json:"delivered_ms,omitempty"`
}

// RecordsPerCPUSecond is the records for each second of broker CPU, or 0 if none was measured.
func (r Result) RecordsPerCPUSecond() float64 {
	if r.BrokerCPUSeconds == 0 {
		return 0
	}
	return float64(r.Records) / r.BrokerCPUSeconds
}

// String lays the result out for a terminal.
func (r Result) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "records        %d in %.2f s\n", r.Records, r.Seconds)
	fmt.Fprintf(&b, "rate           %.0f records/s, %.1f MB/s\n", r.RecordsPerSecond, r.MBPerSecond)
	if r.Seconds > Window.Seconds() {
		fmt.Fprintf(&b, "slowest %-6v %.0f records/s\n", Window, r.SlowestWindow)
	}
	if r.BrokerCPUSeconds > 0 {
		fmt.Fprintf(&b, "broker CPU     %.2f cores, %.0f records per CPU-second\n", r.BrokerCPUSeconds/r.Seconds, r.RecordsPerCPUSecond())
		fmt.Fprintf(&b, "broker memory  %.0f MiB\n", float64(r.BrokerMemoryBytes)/(1<<20))
	}
	fmt.Fprintf(&b, "generator CPU  %.2f cores\n", r.GeneratorCPUSeconds/r.Seconds)
	if r.Acknowledged != nil {
		fmt.Fprintf(&b, "acknowledged   %v\n", r.Acknowledged)
	}
	if r.Delivered != nil {
		fmt.Fprintf(&b, "delivered      %v\n", r.Delivered)
	}
	return b.String()
}

// meter counts a run's batches and tells its workers when to stop.
type meter struct {
	batches    atomic.Int64
	maxBatches int64
	end        time.Time
}

func (m *meter) timeUp() bool { return time.Until(m.end) <= 0 }
func (m *meter) full() bool   { return m.batches.Load() >= m.maxBatches }

// measure times work.
func (t *topic) measure(work func(*meter) error) (Result, error) {
	batchBytes := int64(len(t.payload.batch))
	m := &meter{maxBatches: math.MaxInt64}
	if t.load.MaxBytes > 0 {
		m.maxBatches = max(1, t.load.MaxBytes/batchBytes)
	}
	brokerBefore, generatorBefore, err := t.cpuSeconds()
	if err != nil {
		return Result{}, err
	}
	start := time.Now()
	m.end = start.Add(t.load.Duration)
	done := make(chan error)
	go func() { done <- work(m) }()
	slowest, err := m.watch(Window, done)
	seconds := time.Since(start).Seconds()
	if err != nil {
		return Result{}, err
	}
	brokerAfter, generatorAfter, cpuErr := t.cpuSeconds()
	memory, memoryErr := MemoryBytes(t.load.PIDs...)

	r := Result{BrokerMemoryBytes: memory, Records: m.batches.Load() * t.payload.count(), Seconds: seconds, WrittenBytes: m.batches.Load() * batchBytes}
	r.RecordsPerSecond = float64(r.Records) / seconds
	r.MBPerSecond = r.RecordsPerSecond * float64(t.load.RecordBytes) / 1e6
	r.SlowestWindow = min(r.RecordsPerSecond, slowest*float64(t.payload.count()))
	r.BrokerCPUSeconds, r.GeneratorCPUSeconds = brokerAfter-brokerBefore, generatorAfter-generatorBefore
	return r, errors.Join(cpuErr, memoryErr)
}

// resultOf puts a count of records in the place of what a meter has counted.
func (t *topic) resultOf(r Result, records int64) Result {
	r.Records, r.RecordsPerSecond = records, float64(records)/r.Seconds
	r.WrittenBytes = records * int64(t.load.RecordBytes)
	r.MBPerSecond, r.SlowestWindow = float64(r.WrittenBytes)/r.Seconds/1e6, r.RecordsPerSecond
	return r
}

// cpuOf is the CPU time of a client that has ended, in seconds.
func cpuOf(cmd *exec.Cmd) float64 {
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
}

// watch waits for done, and returns the batches a second in the slowest whole window.
func (m *meter) watch(window time.Duration, done <-chan error) (float64, error) {
	slowest := math.Inf(1)
	for {
		start, before := time.Now(), m.batches.Load()
		select {
		case err := <-done:
			return slowest, err
		case <-time.After(window):
			slowest = min(slowest, float64(m.batches.Load()-before)/time.Since(start).Seconds())
		}
	}
}

func (t *topic) cpuSeconds() (broker, generator float64, err error) {
	broker, brokerErr := CPUSeconds(t.load.PIDs...)
	generator, err = CPUSeconds(os.Getpid())
	return broker, generator, errors.Join(brokerErr, err)
}

// CPUSeconds is the user and system time that local processes have taken.
func CPUSeconds(pids ...int) (float64, error) { return sum("CPU time", processCPUSeconds, pids) }

// MemoryBytes is the resident memory of local processes. On Linux it leaves out the pages of files.
func MemoryBytes(pids ...int) (int64, error) { return sum("memory", processMemoryBytes, pids) }

func sum[T int64 | float64](what string, of func(pid int) (T, error), pids []int) (total T, err error) {
	for _, pid := range pids {
		v, err := of(pid)
		if err != nil {
			return 0, fmt.Errorf("%s of process %d: %w", what, pid, err)
		}
		total += v
	}
	return total, nil
}

// inParallel calls f for all workers at once. It returns at the first error, and leaves the other
// calls to end when their connections are closed.
func inParallel[W any](workers []W, f func(W) error) error {
	results := make(chan error, len(workers))
	for _, w := range workers {
		go func() { results <- f(w) }()
	}
	for range workers {
		if err := <-results; err != nil {
			return err
		}
	}
	return nil
}
