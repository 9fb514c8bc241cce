package bench_test

import (
	"testing"
	"time"

	"github.com/weir-mq/weir/bench"
)

func TestAlternateKeepsEachLoadsResultsOnItsSide(t *testing.T) {
	small := smallLoad(t)
	small.Topic, small.Duration, small.MaxBytes = "", time.Minute, 10_000
	large := small
	large.RecordBytes = 500
	pairs, err := bench.Alternate(t.Context(), small, large, 3)
	if err != nil || len(pairs) != 3 {
		t.Fatalf("got %d pairs and %v", len(pairs), err)
	}
	for _, pair := range pairs {
		if pair[0].WrittenBytes/pair[0].Records > 200 || pair[1].WrittenBytes/pair[1].Records < 500 {
			t.Errorf("got:\n%v\nand:\n%v", pair[0], pair[1])
		}
	}
}
