package bench_test

import (
	"testing"
	"time"

	"github.com/weir-mq/weir/bench"
)

func TestFindTimesLookupsWithAndWithoutTheIndex(t *testing.T) {
	load := smallLoad(t)
	load.RecordBytes, load.BatchBytes = 100, 16<<10
	l, err := bench.Find(t.Context(), load, 20_000, 3)
	if err != nil || l.Records < 20_000 || len(l.Indexed) != 3 || l.Indexed[0] <= 0 || l.Scan <= 0 {
		t.Errorf("got %+v and %v", l, err)
	}
	if result, err := bench.ProduceKeyed(t.Context(), load, time.Millisecond, true); err != nil || result.Seconds <= 0 {
		t.Errorf("got %+v and %v", result, err)
	}
}
