package compare

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"slices"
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

// newPage returns a page, and a function that reads the files around it.
func newPage(t *testing.T, text string) (Page, func(name string) string, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "page.md"), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	page, err := OpenPage(filepath.Join(dir, "page.md"))
	return page, func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}, err
}

func TestPageChangesOnlyBetweenItsMarksAndGetsCharts(t *testing.T) {
	for _, text := range []string{"", beginMark, endMark + beginMark} {
		if _, _, err := newPage(t, text); err == nil {
			t.Errorf("took %q for a page", text)
		}
	}
	page, read, err := newPage(t, "above\n"+beginMark+"stale\n"+endMark+"below\n")
	if err := errors.Join(err, page.Update(t.TempDir(), fullRun())); err != nil {
		t.Fatal(err)
	}
	wantAll(t, read("page.md"), "above\n"+beginMark+"\nMeasured", "(docs/bench-core.svg)", "|\n\n"+endMark+"below\n")
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(read("docs/bench-core.svg")), &svg); err != nil {
		t.Fatal(err)
	}
	if want := []string{"small, per CPU-second", "2.99", "latency", "3.99"}; !slices.Equal(svg.Texts[len(svg.Texts)-len(want):], want) {
		t.Errorf("the chart says %q, want it to end with %q", svg.Texts, want)
	}
}

func TestChosenRowsReplaceOnlyThemselvesAndAreMarked(t *testing.T) {
	page, read, err := newPage(t, beginMark+endMark)
	dir := t.TempDir()
	again := func(weir float64, tiny bool) error {
		return page.Update(dir, &Run{
			Chosen: true, Tiny: tiny, Rounds: 5, Machine: "a machine", Rows: map[string]Outcome{"small": outcome(rounds(100), rounds(weir), nil)},
		})
	}
	if err := again(700, false); !errors.Is(err, ErrNoFullRun) {
		t.Errorf("with no full run, got %v", err)
	}
	if err := errors.Join(err, page.Update(dir, fullRun()), again(700, false), again(800, false)); err != nil {
		t.Fatal(err)
	}
	if err := again(900, true); !errors.Is(err, ErrNoFullRun) {
		t.Errorf("at another scale, got %v", err)
	}
	text := read("page.md")
	wantAll(t, text, "| `latency` |", "| `small`<sup>1</sup> |", "| 100 | 800 | 8.00 |", "Rows marked <sup>1</sup> are from another run", "--rounds 5")
	if strings.Count(text, "| `small`") != 1 || strings.Contains(text, "<sup>2") {
		t.Errorf("a replaced result is still there:\n%s", text)
	}
	if err := page.Update(dir, fullRun()); err != nil || strings.Contains(read("page.md"), "<sup>") {
		t.Errorf("a full run (%v) left:\n%s", err, read("page.md"))
	}
}

func TestRowsThatTheFullRunLacksJoinItsResults(t *testing.T) {
	page, read, err := newPage(t, beginMark+endMark)
	dir, cost := t.TempDir(), func(percent float64) sample { return sample{Figures: map[string]float64{"time": percent}} }
	if err := errors.Join(err, page.Update(dir, fullRun()), page.Update(dir, &Run{Chosen: true, Rounds: 3, Machine: "a machine", Rows: map[string]Outcome{
		"tls-small": outcome(rounds(100), rounds(250), nil),
		"acls":      outcome(nil, []sample{cost(3.5), cost(-0.5), cost(1)}, nil),
	}})); err != nil {
		t.Fatal(err)
	}
	wantAll(t, read("page.md"), "| `small` |", "### TLS and ACLs", "(docs/bench-security.svg)", "| `tls-small`<sup>1</sup> |", "| 2x | met |",
		"| `acls`<sup>1</sup> |", "| 1 (-0.5–3.5) |", "| at most 3 | met |")
}
