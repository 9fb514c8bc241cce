package compare

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench"
)

func TestMisspeltRowIsRefusedBeforeAnythingStarts(t *testing.T) {
	if _, err := Measure(t.Context(), Options{Rows: []string{"smal"}}); err == nil || !strings.Contains(err.Error(), "choose from small") {
		t.Errorf("got %v", err)
	}
}

func TestRowNamesAreUnique(t *testing.T) {
	if names := slices.Sorted(slices.Values(RowNames())); len(slices.Compact(slices.Clone(names))) != len(names) {
		t.Errorf("a name is in %v twice", names)
	}
}

// The rows are fresh and their drivers start nothing, so no broker runs.
func TestRoundsAlternateAndAFailedRowCostsNoOtherItsResults(t *testing.T) {
	var turns []product
	ending := func(name string, err error) row {
		drive := func(_ context.Context, s *side, _ bench.Load) (sample, error) {
			turns = append(turns, s.product)
			return rounds(1)[0], err
		}
		return row{name: name, weirOnly: true, fresh: true, drive: drive, floor: drive, metric: records}
	}
	dir := t.TempDir()
	r := &runner{Options: &Options{Dir: dir, Rounds: 2, Tiny: true, Progress: io.Discard}}
	err := r.runRows(t.Context(), []row{ending("bad", errors.New("a wrong answer")), ending("odd", errors.ErrUnsupported), ending("good", nil)})

	if err == nil || err.Error() != "these rows failed: bad" {
		t.Errorf("got %v", err)
	}
	if !strings.Contains(r.outcomes["bad"].Failure, "a wrong answer") || r.outcomes["odd"].NotRun == "" || len(r.outcomes["good"].Samples[weirSide]) != 2 {
		t.Errorf("got %+v", r.outcomes)
	}
	if want := []product{weirSide, floorSide, weirSide, floorSide}; !slices.Equal(turns[2:], want) {
		t.Errorf("the good row's turns were %v, want %v", turns[2:], want)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the rounds left %v behind (%v)", left, err)
	}
}
