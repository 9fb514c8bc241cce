package group

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestACoordinatorThatMayBeReplacedServesNoOffsets(t *testing.T) {
	f := start(t)
	f.create("orders", 1)
	f.commit("g", "", -1, "orders", 7, -1)
	fetch := func() kmsg.OffsetFetchResponseGroup {
		return f.FetchOffsets(t.Context(), []kmsg.OffsetFetchRequestGroup{{Group: "g"}}, false, false)[0]
	}
	if got := fetch(); len(got.Topics) != 1 || got.Topics[0].Partitions[0].Offset != 7 {
		t.Fatalf("before, it gave %+v", got)
	}
	f.log.LoseTouch(false)
	if got := fetch(); got.ErrorCode != kerr.CoordinatorNotAvailable.Code || len(got.Topics) > 0 {
		t.Errorf("it gave %+v", got)
	}
}
