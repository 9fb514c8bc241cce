package share

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire"
)

// fetchAll delivers to a holder as much as one request can get.
func fetchAll(w *window, d *config.Delivery, holder uint64, logEnd int64) []wire.Acquired {
	a := &appetite{ticket: 99, records: never}
	if wanted, found := w.next(a, d); found && wanted.first < logEnd {
		w.offer(a, extent{wanted.first, min(wanted.end, logEnd)}, d)
		w.deliver(a, holder, d, 0)
	}
	return a.got
}

func TestRecordThatKillsWorkersDiesAlone(t *testing.T) {
	const poison, records = 37, 100
	w, d := newWindow(0), &config.Delivery{LockDuration: time.Second, CountLimit: 5, MaxRecordLocks: 2000}
	for got := fetchAll(w, d, 1, records); got != nil; got = fetchAll(w, d, 1, records) {
		if got[0].First <= poison && poison <= got[0].Last {
			w.leave(1, false, d, 0)
		} else if err := w.acknowledge(1, verdicts{[]extent{{got[0].First, got[0].Last + 1}}, []verdict{accept}}, d, 0); err != nil {
			t.Fatal(err)
		}
	}
	if w.start() != records || w.dead != 1 {
		t.Errorf("the window starts at %d with %d dead", w.start(), w.dead)
	}
}

func TestWaitingRecordsAreBoundedAndSavedByThePage(t *testing.T) {
	w, d := newWindow(0), &config.Delivery{LockDuration: time.Second, CountLimit: 5, MaxRecordLocks: 1000, RetryBackoff: time.Hour}
	var before pages
	for got := fetchAll(w, d, 1, never); got != nil; got = fetchAll(w, d, 1, never) {
		before = w.encode()
		v, _ := parseVerdicts([]Acknowledgement{{got[0].First, got[0].Last, slices.Repeat([]int8{int8(accept), int8(release)}, 500)}}, gap, reject)
		if err := w.acknowledge(1, v, d, 0); err != nil {
			t.Fatal(err)
		}
	}
	if w.records[waiting] != MaxWaiting || w.end != 2*MaxWaiting {
		t.Errorf("%d records wait, of %d", w.records[waiting], w.end)
	}
	if after := w.encode(); after.since(before).size() > after.size()/10 {
		t.Errorf("a save has %d of the window's %d bytes", after.since(before).size(), after.size())
	}
	if err := w.revive([]extent{{0, 1}}); !errors.Is(err, kerr.ThrottlingQuotaExceeded) {
		t.Errorf("a redrive gave %v", err)
	}
}

func TestTakeOverFromALeaderWithMoreRecordsOrAFasterClock(t *testing.T) {
	w, d := newWindow(0), &config.Delivery{LockDuration: time.Second, CountLimit: 5, MaxRecordLocks: 2000, RetryBackoff: time.Second}
	fetchAll(w, d, 1, 10)
	w.leave(1, false, d, 1_000_000)
	w.takeOver(6, d, 0)
	if want := []span{{extent{0, 6}, standing{dueMs: 1001, count: 1}}}; w.end != 6 || !slices.Equal(w.spans, want) {
		t.Errorf("the window ends at %d with %v", w.end, w.spans)
	}
}
