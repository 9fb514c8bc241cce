//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench/compare"
)

func TestTinyComparisonWritesEveryRowAndThenOneAlone(t *testing.T) {
	original, err := os.ReadFile("../BENCHMARKS.md")
	check(t, err)
	_, method, _ := strings.Cut(string(original), "## Method")
	dir := t.TempDir()
	page := filepath.Join(dir, "BENCHMARKS.md")
	check(t, os.WriteFile(page, original, 0o644))

	measure := func(flags ...string) (printed, written string) {
		// It is dozens of steps in one command, so patience is too short a bound.
		stdout, _ := run(t, exec.CommandContext(t.Context(), released(t), append([]string{
			"bench", "compare", "--tiny", "--kafka-libs", kafkaLibs, "--kafka-heap", "512m", "--dir", dir, "--write", page,
		}, flags...)...), nil)
		text, err := os.ReadFile(page)
		check(t, err)
		results, _, _ := strings.Cut(string(text), "## Method") // which has tables of rows too
		for _, name := range compare.RowNames() {
			if n := strings.Count(results, "\n| `"+name+"`"); n != 1 {
				t.Errorf("the page has row %s %d times:\n%s", name, n, text)
			}
		}
		if !strings.Contains(string(text), "at tiny sizes") || !strings.HasSuffix(string(text), method) {
			t.Errorf("the page lacks the report or has lost its method:\n%s", text)
		}
		return string(stdout), string(text)
	}
	measure()
	if printed, written := measure("--row", "kill"); strings.Count(printed, "\n| `") != 1 || !strings.Contains(written, "| `kill`<sup>1</sup> |") {
		t.Errorf("one row printed:\n%s\nand wrote:\n%s", printed, written)
	}

	if left, err := filepath.Glob(filepath.Join(dir, "weir-bench-*")); err != nil || len(left) > 0 {
		t.Errorf("the runs left %v behind (%v)", left, err)
	}
	if kept, err := filepath.Glob(filepath.Join(dir, "bench-results", "2*.json")); err != nil || len(kept) != 2 {
		t.Errorf("two runs kept %v (%v)", kept, err)
	}
}
