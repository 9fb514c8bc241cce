package bench_test

import (
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench"
)

func TestResultShowsTheTimesThatItHas(t *testing.T) {
	times := &bench.Percentiles{P50: 1}
	for _, r := range []bench.Result{{}, {Acknowledged: times}, {Delivered: times}, {Acknowledged: times, Delivered: times}} {
		for line, has := range map[string]bool{"acknowledged": r.Acknowledged != nil, "delivered": r.Delivered != nil} {
			if strings.Contains(r.String(), line) != has {
				t.Errorf("want a line %q: %t, in:\n%v", line, has, r)
			}
		}
	}
}
