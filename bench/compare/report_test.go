package compare

import (
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench"
)

// rounds gives each figure as a rate and as a latency, at one second of CPU.
func rounds(figures ...float64) (samples []sample) {
	for _, v := range figures {
		samples = append(samples, sample{Result: bench.Result{
			Records: int64(v), RecordsPerSecond: v, BrokerCPUSeconds: 1, BrokerMemoryBytes: 20 * mib, Delivered: &bench.Percentiles{P99: v},
		}})
	}
	return samples
}

func outcome(kafka, weir, floor []sample) Outcome {
	return Outcome{Samples: map[product][]sample{kafkaSide: kafka, weirSide: weir, floorSide: floor}}
}

func fullRun() *Run {
	return &Run{Rounds: 3, Machine: "a machine", Rows: map[string]Outcome{
		"small":      outcome(rounds(9000, 1000, 2000), rounds(5999, 1234567, 5000), rounds(20_000)),
		"latency":    outcome(rounds(0.25, 0.75), rounds(0.1251), nil),
		"lz4":        {Failure: "a wrong answer"},
		"fetch-reno": {NotRun: "no such\nsystem call"},
	}}
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestReportGivesMediansAndSpreadsRoundedTowardsTheWorse(t *testing.T) {
	wantAll(t, Report{fullRun()}.String(),
		"| records/s | 2,000 (1,000–9,000) | 5,990 (5,000–1.23\u00a0M) | 20,000 | 2.99 | 2,000 / 5,990 / 20,000 | 2.99 | 20 / 20 |",
		"| 5x per CPU-second and at least 100,000 | **missed** |",
		"| ms | 0.5 (0.25–0.75) | 0.126 |  | 3.99 |",
		"| 2x | **failed** |", "| not run: no such system call |")
}

func TestVerdicts(t *testing.T) {
	const wrongFloor = "**the floor is wrong: Weir beats it**"
	frugal := rounds(100)
	frugal[0].BrokerCPUSeconds = 0.25
	for name, c := range map[string]struct {
		metric             metric
		goal               goal
		kafka, weir, floor []sample
		want               string
	}{
		"at the ratio":             {records, goal{ratio: 3}, rounds(100), rounds(300), nil, "met"},
		"just short":               {records, goal{ratio: 3}, rounds(100), rounds(299.9), nil, "**missed**"},
		"near the floor":           {records, goal{ratio: 3}, rounds(100), rounds(171), rounds(200), "within 15% of floor"},
		"too far from it":          {records, goal{ratio: 3}, rounds(100), rounds(169), rounds(200), "**missed**"},
		"past it in some rounds":   {records, goal{ratio: 3}, rounds(100), rounds(195, 220, 230), rounds(200), "within 15% of floor"},
		"past it in all":           {records, goal{ratio: 3}, rounds(100), rounds(201, 220), rounds(190, 200), "**missed**; " + wrongFloor},
		"past it, with goal met":   {records, goal{ratio: 2}, rounds(100), rounds(201), rounds(200), "met; " + wrongFloor},
		"slower":                   {records, goal{ratio: 2}, rounds(100), rounds(99), nil, "**missed**; behind Kafka"},
		"per CPU-second":           {records, goal{ratio: 4, perCPU: true}, rounds(100), frugal, nil, "met"},
		"but under the limit":      {records, goal{ratio: 4, perCPU: true, limit: 101}, rounds(100), frugal, nil, "**missed**"},
		"floor of the judged unit": {records, goal{ratio: 4, perCPU: true}, rounds(100), rounds(100), frugal, "**missed**"},
		"a time near its floor":    {p99, goal{ratio: 9}, rounds(300), rounds(114), rounds(100), "within 15% of floor"},
		"a time too far from it":   {p99, goal{ratio: 9}, rounds(300), rounds(116), rounds(100), "**missed**"},
		"a median at its limit":    {p99, goal{limit: 2}, nil, rounds(1, 2, 3), nil, "met"},
		"one round over it":        {p99, goal{limit: 2, everyRound: true}, nil, rounds(1, 2, 3), nil, "**missed**"},
		"neither better nor worse": {metric{of: records.of, neutral: true}, goal{}, rounds(100), rounds(50), nil, ""},
		"no goal":                  {records, goal{}, rounds(100), rounds(100), nil, ""},
	} {
		l := line{reading: reading{metric: c.metric, goal: c.goal}, Outcome: outcome(c.kafka, c.weir, c.floor)}
		if got := l.verdictText(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
