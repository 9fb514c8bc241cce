package bench

import (
	"strings"
	"testing"
	"time"
)

func TestProducerPerformanceWindowsAddUp(t *testing.T) {
	const output = "a log line\n" +
		"1000 records sent, 200.0 records/sec (0.02 MB/sec), 1.0 ms avg latency, 2.0 ms max latency.\n" +
		"3000 records sent, 600.0 records/sec (0.06 MB/sec), 1.0 ms avg latency, 2.0 ms max latency.\n"
	got, err := readWindows(strings.NewReader(output), 10*time.Second)
	if want := (Result{Records: 4000, Seconds: 10, RecordsPerSecond: 400, SlowestWindow: 200}); got != want || err != nil {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
	_, err = readWindows(strings.NewReader(output), time.Minute)
	wantError(t, err, "ended after 10.0 s")
}

func TestConsumerPerformanceMustHaveReadEverything(t *testing.T) {
	const summary = "a warning\n2027-01-02 10:00:00:000, 2027-01-02 10:00:01:000, 1.0000, 1.0000, 1024, 1024.0000, 750, 250, 4.0000, 4096.0000\n"
	if seconds, err := readFetchTime(summary, 1024, 1024); err != nil || seconds != 0.25 {
		t.Errorf("got %v s and %v", seconds, err)
	}
	_, err := readFetchTime(summary, 1025, 1024)
	wantError(t, err, "it read 1024")
	_, err = readFetchTime(summary, 1024, 1000)
	wantError(t, err, "1.0000 MiB")
	_, err = readFetchTime("", 1, 1)
	wantError(t, err, "no summary")
}
