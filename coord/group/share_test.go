package group

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAShareGroupGoesOnlyAfterItsDeliveryState(t *testing.T) {
	f := start(t)
	f.create("t", 1)
	f.shareBeat("g", "m", epochJoin, "t")
	f.shareBeat("g", "m", epochLeave)
	exists := func() int16 { return f.DescribeShare(t.Context(), []string{"g"})[0].ErrorCode }
	remove := func(forget func(string) error) int16 {
		return f.Delete(t.Context(), []string{"g"}, forget)[0].ErrorCode
	}

	f.inspect((*shard).expire)
	f.wantCode("after a look for expired groups", exists(), nil)
	f.wantCode("a failed deletion", remove(func(string) error { return kerr.CoordinatorNotAvailable }), kerr.CoordinatorNotAvailable)
	f.wantCode("a deletion across a change of coordinator", remove(func(string) error {
		f.reload()
		return nil
	}), kerr.CoordinatorLoadInProgress)
	f.wantCode("after both", exists(), nil)

	f.wantCode("a deletion", remove(func(string) error {
		f.wantCode("a join meanwhile", f.shareBeat("g", "m", epochJoin, "t"), kerr.CoordinatorLoadInProgress)
		f.wantCode("a deletion meanwhile", remove(nothingToForget), kerr.CoordinatorLoadInProgress)
		return nil
	}), nil)
	f.wantCode("after it", exists(), kerr.GroupIDNotFound)
	f.wantCode("a join after it", f.shareBeat("g", "m", epochJoin, "t"), nil)
}
