package bench

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestResultShowsTheTimesThatItHas(t *testing.T) {
	times := &Percentiles{P50: 1}
	for _, r := range []Result{{}, {Acknowledged: times}, {Delivered: times}, {Acknowledged: times, Delivered: times}} {
		for line, has := range map[string]bool{"acknowledged": r.Acknowledged != nil, "delivered": r.Delivered != nil} {
			if strings.Contains(r.String(), line) != has {
				t.Errorf("want a line %q: %t, in:\n%v", line, has, r)
			}
		}
	}
}

func TestMeterFindsTheSlowestWholeWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m meter
		done := make(chan error)
		for i, batches := range []int64{500, 50, 1000, 1} {
			time.AfterFunc(time.Duration(i)*Window+time.Second, func() { m.batches.Add(batches) })
		}
		time.AfterFunc(3*Window+2*time.Second, func() { done <- nil })
		if slowest, err := m.watch(Window, done); slowest != 10 || err != nil {
			t.Errorf("got %v batches a second (%v), want 10", slowest, err)
		}
	})
}
