package group

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
)

func (f *fixture) shareBeat(group, member string, epoch int32, topics ...string) int16 {
	req := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: group, MemberID: member, MemberEpoch: epoch, RackID: new("rack"), SubscribedTopicNames: topics}
	return ask[*kmsg.ShareGroupHeartbeatResponse](f, func(c machine.Caller, answer func(kmsg.Response)) bool {
		return f.ShareHeartbeat(c, Client{ID: member, Host: "/host"}, req, answer)
	}).ErrorCode
}

func nothingToForget(string) error { return nil }

func TestAShareGroupGoesOnlyAfterItsDeliveryState(t *testing.T) {
	f := start(t)
	f.create("t", 1)
	f.shareBeat("g", "m", epochJoin, "t")
	f.shareBeat("g", "m", epochLeave)
	want := func(what string, code int16, want *kerr.Error) {
		t.Helper()
		if got := kerr.TypedErrorForCode(code); got != want {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	exists := func() int16 { return f.DescribeShare(t.Context(), []string{"g"})[0].ErrorCode }
	remove := func(forget func(string) error) int16 {
		return f.Delete(t.Context(), []string{"g"}, forget)[0].ErrorCode
	}

	f.inspect((*shard).expire)
	want("after a look for expired groups", exists(), nil)
	want("a failed deletion", remove(func(string) error { return kerr.CoordinatorNotAvailable }), kerr.CoordinatorNotAvailable)
	want("a deletion across a change of coordinator", remove(func(string) error {
		f.lead(false)
		f.lead(true)
		f.inspect(func(*shard, *machine.Step) {})
		return nil
	}), kerr.CoordinatorLoadInProgress)
	want("after both", exists(), nil)

	want("a deletion", remove(func(string) error {
		want("a join meanwhile", f.shareBeat("g", "m", epochJoin, "t"), kerr.CoordinatorLoadInProgress)
		want("a deletion meanwhile", remove(nothingToForget), kerr.CoordinatorLoadInProgress)
		return nil
	}), nil)
	want("after it", exists(), kerr.GroupIDNotFound)
	want("a join after it", f.shareBeat("g", "m", epochJoin, "t"), nil)
}
