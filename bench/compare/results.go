package compare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// resultsDir has a file for each run, and currentFile with the runs that the page shows.
const resultsDir, currentFile = "bench-results", "current.json"

// ErrNoFullRun means that there are no results to put a run of chosen rows among.
var ErrNoFullRun = errors.New("chosen rows are written only among the results of a full run at the same scale")

// A Run is every measurement of one call of Measure.
type Run struct {
	Started      time.Time          `json:"started"`
	Machine      string             `json:"machine"`
	Kafka        string             `json:"kafka_version"`
	Rounds       int                `json:"rounds"`
	RoundSeconds float64            `json:"round_seconds"`
	Tiny         bool               `json:"tiny,omitzero"`
	Chosen       bool               `json:"chosen_rows,omitzero"`
	Rows         map[string]Outcome `json:"rows"`
}

// An Outcome is a row's measured rounds, or why it has none.
type Outcome struct {
	Samples map[product][]sample `json:"samples,omitempty"`
	Failure string               `json:"failure,omitempty"`
	NotRun  string               `json:"not_run,omitempty"` // what the machine lacks
	Seconds float64              `json:"seconds"`           // that the row took, warm-up and all
}

func newRun(ctx context.Context, o *Options) (*Run, error) {
	machine, err := describeMachine(ctx, o.Dir)
	return &Run{
		Started: time.Now(), Machine: machine, Kafka: o.Jars.Version, Rounds: o.Rounds, RoundSeconds: o.RoundTime.Seconds(),
		Tiny: o.Tiny, Chosen: len(o.Rows) > 0, Rows: make(map[string]Outcome),
	}, err
}

// Save keeps the run as JSON, in a folder under dir.
func (r *Run) Save(dir string) error {
	return saveJSON(filepath.Join(dir, resultsDir, r.Started.Format("2006-01-02T150405.000")+".json"), r)
}

func saveJSON(path string, v any) error {
	text, err := json.MarshalIndent(v, "", " ")
	if err != nil {
		return err
	}
	return writeFile(path, text)
}

// merge makes the run the newest of dir's current results, and returns them. A row is replaced
// whole, so the figures of a ratio are always from one run.
func merge(dir string, run *Run) (Report, error) {
	path := filepath.Join(dir, resultsDir, currentFile)
	var report Report
	if run.Chosen {
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &report)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		if len(report) == 0 || report[0].Tiny != run.Tiny {
			return nil, ErrNoFullRun
		}
	}
	var merged Report
	for i, earlier := range report {
		for name := range run.Rows {
			delete(earlier.Rows, name)
		}
		if i == 0 || len(earlier.Rows) > 0 {
			merged = append(merged, earlier)
		}
	}
	merged = append(merged, run)
	return merged, saveJSON(path, merged)
}
