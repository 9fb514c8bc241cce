package engine

import (
	"testing"
	"time"

	"github.com/weir-mq/weir/internal/cgroup"
)

// A pacedWork works in stints of the rig's clock, under a share of a tenth of a core.
type pacedWork struct {
	*rig
	stint     stint
	step      time.Duration
	appending bool
	worked    time.Duration
	loads     []float64 // the part of each supply that other work takes
}

// newPacedWork takes the number of cores in each supply, and its load.
func newPacedWork(r *rig, sizes, loads []float64) *pacedWork {
	w := &pacedWork{rig: r, step: time.Millisecond, appending: true, loads: loads}
	w.stint = stint{store: r.store, share: newShare(1), began: time.Now()}
	w.stint.share.SetLimit(0.1 * 1e9)
	var supplies []cgroup.Supply
	for i, cores := range sizes {
		readAt, worked, used := time.Now(), w.worked, time.Duration(0)
		supplies = append(supplies, cgroup.Supply{Cores: cores, Used: func() time.Duration {
			all := cores * float64(time.Since(readAt))
			used += time.Duration(min(all*w.loads[i]+float64(w.worked-worked), all))
			readAt, worked = time.Now(), w.worked
			return used
		}})
	}
	r.store.spare.supplies = func() []cgroup.Supply { return supplies }
	return w
}

// wantPercent lets the pace settle, and requires that the work then gets about that much of a core.
func (w *pacedWork) wantPercent(what string, want int) {
	w.Helper()
	w.goOn(3 * spareWindow)
	if got := w.goOn(10 * spareWindow); got < want-3 || got > want+3 {
		w.Errorf("%s: the work got %d%% of a core, want %d%%", what, got, want)
	}
}

func (w *pacedWork) goOn(d time.Duration) (percent int) {
	began, before := time.Now(), w.worked
	for time.Since(began) < d {
		pass(w.step)
		if w.worked += w.step; w.appending {
			w.store.noteAppend(time.Now().UnixMilli())
		}
		w.must(w.stint.rest())
	}
	return int(100 * (w.worked - before) / time.Since(began))
}

func TestStintKeepsToItsShareOnlyWhileRecordsAreAppended(t *testing.T) {
	withRig(t, func(r *rig) {
		work := func(appending bool) time.Duration {
			s, began := newPacedWork(r, nil, nil).stint, time.Now()
			for range 110 {
				if pass(time.Millisecond); appending {
					r.addNumbered(1, 1)
				}
				r.must(s.rest())
			}
			return time.Since(began).Round(20 * time.Millisecond)
		}
		equal(r, "time for 110 ms of work alone", work(false), 120*time.Millisecond)
		equal(r, "time for it at a tenth of a core, less the burst", work(true), time.Second)
	})
}

func TestStintGetsWhatOthersLeaveOfHalfTheCoresBesideItsShare(t *testing.T) {
	for name, c := range map[string]struct {
		sizes, loads []float64
		want         int
	}{
		"idle cores":               {[]float64{4}, []float64{0.01}, 100},
		"one idle core":            {[]float64{1}, []float64{0}, 50 + 10},
		"a light load":             {[]float64{2}, []float64{0.3}, 40 + 10},
		"half the cores in use":    {[]float64{64}, []float64{0.5}, 10},
		"all of them":              {[]float64{2}, []float64{1}, 10},
		"an idle quota":            {[]float64{64, 0.5}, []float64{0, 0}, 25 + 10},
		"a busy quota":             {[]float64{64, 2}, []float64{0.03, 0.9}, 10},
		"a quota on a busy host":   {[]float64{64, 2}, []float64{0.9, 0}, 10},
		"a system that won't tell": {nil, nil, 10},
	} {
		withRig(t, func(r *rig) { newPacedWork(r, c.sizes, c.loads).wantPercent(name, c.want) })
	}
}

func TestStintFollowsTheLoad(t *testing.T) {
	withRig(t, func(r *rig) {
		w := newPacedWork(r, []float64{2}, []float64{0})
		w.wantPercent("idle", 100)
		w.loads[0] = 1
		w.wantPercent("once producers fill the cores", 10)
		w.appending = false
		w.wantPercent("with no producer to spare", 100)
		w.loads[0], w.appending = 0, true
		w.wantPercent("idle again", 100)
		w.step = maxCharge
		w.wantPercent("when each read stalls", 10)
	})
}
