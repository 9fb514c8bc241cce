package group

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestNamesThatNoRecordCanHoldAreRefused(t *testing.T) {
	f := start(t)
	f.create("t", 1)
	long := strings.Repeat("n", maxNameBytes+1)
	join := func(group, protocol string, instance *string) int16 {
		return f.join(Client{}, &kmsg.JoinGroupRequest{
			Group: group, InstanceID: instance, SessionTimeoutMillis: 10000, ProtocolType: "type", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: protocol}},
		}).ErrorCode
	}
	heartbeat := f.heartbeat(Client{}, heartbeatOf("g", long, epochJoin, "t"))
	got := [...]int16{f.commit(long, "", -1, "t", 1, -1), join(long, "p", nil), join("g", long, nil), join("g", "p", &long), heartbeat.ErrorCode}
	id, request := kerr.InvalidGroupID.Code, kerr.InvalidRequest.Code
	if want := [...]int16{id, id, request, request, request}; got != want {
		t.Errorf("got codes %v, want %v", got, want)
	}
	f.wantStored("")
}

// BenchmarkJoin has one member come and go in a consumer-protocol group with ten partitions for each member.
func BenchmarkJoin(b *testing.B) {
	for _, members := range []int{200, 1000} {
		b.Run(fmt.Sprint(members), func(b *testing.B) {
			f := start(b)
			f.create("t", 10*members)
			beat := func(member int, epoch int32) {
				resp := f.heartbeat(Client{}, heartbeatOf("g", fmt.Sprint(member), epoch, "t"))
				if resp.ErrorCode != 0 {
					b.Fatal(*resp.ErrorMessage)
				}
			}
			for member := range members {
				beat(member, epochJoin)
			}
			for b.Loop() {
				beat(0, epochLeave)
				beat(0, epochJoin)
			}
		})
	}
}
