package compare

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir-mq/weir/bench"
)

func rates(recordsPerSecond ...float64) (results []bench.Result) {
	for _, r := range recordsPerSecond {
		results = append(results, bench.Result{
			Records: int64(r), RecordsPerSecond: r, SlowestWindow: r / 2, BrokerCPUSeconds: 1, Delivered: &bench.Percentiles{P99: r},
		})
	}
	return results
}

func sampleReport(t *testing.T) *Report {
	t.Helper()
	selected, err := selectRows([]string{"small", "latency", "sustained"})
	if err != nil {
		t.Fatal(err)
	}
	return &Report{options: &Options{Rounds: 3, RoundTime: time.Second, Sustain: time.Minute}, Rows: []Outcome{
		{Name: "small", row: selected[0], Kafka: rates(9000, 1000, 2000), Weir: rates(5999, 1234567, 5000)},
		{Name: "latency", row: selected[1], Kafka: rates(0.25, 0.75), Weir: rates(0.125)},
		{Name: "sustained", row: selected[2], Kafka: rates(400_000), Weir: rates(300_000)},
	}, Failover: []Stalls{{Name: "kill-many", row: failovers[2], Partitions: 3000, Seconds: []float64{0.5, 1.991}}}}
}

func TestReportGivesMediansSpreadsAndRatiosRoundedDown(t *testing.T) {
	text := sampleReport(t).String()
	for _, want := range []string{
		"| records/s | 2,000 (1,000–9,000) | 5,990 (5,000–1,230,000) | 2.99 | 2.99 |",
		"| ms | 0.5 (0.25–0.75) | 0.125 (0.125–0.125) | 4.00 | – |",
		"| 400,000 | 200,000 | 300,000 | 150,000 | 0.75 |",
		"Weir, slowest 5 s",
		"Kafka for 20 s",
		"| 3,000 | 0.50, 2.00 | 2.00 | under 2 |",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestPageChangesOnlyBetweenItsMarks(t *testing.T) {
	path, report := filepath.Join(t.TempDir(), "page.md"), sampleReport(t)
	open := func(text string) (Page, error) {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		return OpenPage(path)
	}
	for _, text := range []string{"", beginMark, endMark + beginMark} {
		if _, err := open(text); err == nil {
			t.Errorf("took %q for a page", text)
		}
	}

	page, err := open("above\n" + beginMark + "old\n" + endMark + "below\n")
	if err == nil {
		err = page.Write(report)
	}
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(path)
	if want := "above\n" + beginMark + "\n" + report.String() + "\n" + endMark + "below\n"; string(got) != want || err != nil {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestMisspeltRowIsRefusedBeforeAnythingStarts(t *testing.T) {
	if _, err := Run(t.Context(), Options{Rows: []string{"smal"}}); err == nil || !strings.Contains(err.Error(), "choose from small") {
		t.Errorf("got %v", err)
	}
}
