package compare

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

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
