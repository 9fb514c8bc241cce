package group

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
)

const smallLimit = 16 << 10

// fill makes numbered requests until one is refused for want of memory, and returns how many were not.
func (f *fixture) fill(request func(n string) int16) int {
	f.t.Helper()
	for n := range smallLimit / 50 {
		if request(fmt.Sprint(n)) == kerr.PolicyViolation.Code {
			return n
		}
	}
	f.t.Fatal("no request was refused")
	return 0
}

func startSmall(t *testing.T) *fixture {
	f := start(t)
	f.inspect(func(*shard, *machine.Step) { f.settings.MaxStateBytes = smallLimit })
	f.create("t", 1)
	return f
}

func TestGroupsAndMembersAreBounded(t *testing.T) {
	for name, request := range map[string]func(f *fixture, group, member string) int16{
		"classic": func(f *fixture, group, _ string) int16 {
			return f.join(Client{}, &kmsg.JoinGroupRequest{
				Version: 4, Group: group, SessionTimeoutMillis: 600000, ProtocolType: "type", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p"}},
			}).ErrorCode
		},
		"consumer": func(f *fixture, group, member string) int16 {
			return f.heartbeat(Client{}, heartbeatOf(group, member, epochJoin, "t")).ErrorCode
		},
		"offsets": func(f *fixture, group, topic string) int16 {
			f.create(topic, 1)
			return f.commit(group, "", -1, topic, 1, -1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startSmall(t)
			groups := f.fill(func(n string) int16 { return request(f, n, "first"+n) })
			additions := f.fill(func(n string) int16 { return request(f, "0", n) })
			if groups < 5 || additions < 5 {
				t.Errorf("there was room for %d groups, and then for %d additions to one", groups, additions)
			}
		})
	}
}

func TestAFullShardServesWhatItHasUntilThereIsRoom(t *testing.T) {
	f := startSmall(t)
	member := f.joinAlone("old", "t")
	f.wantCode("the first commit", f.commit("old", member, 1, "t", 1, -1), nil)
	f.fill(func(n string) int16 {
		f.create(n, 1)
		return f.commit("flood", "", -1, n, 1, -1)
	})
	f.reload()
	f.wantCode("a new group", f.commit("new", "", -1, "t", 1, -1), kerr.PolicyViolation)
	f.wantCode("an offset that moves", f.commit("old", member, 1, "t", 2, -1), nil)
	f.Delete(t.Context(), []string{"flood"}, nothingToForget)
	f.wantCode("a new group after a deletion", f.commit("new", "", -1, "t", 1, -1), nil)
}

func TestDeletedGroupLeavesNothingInAnOpenTransaction(t *testing.T) {
	f := startSmall(t)
	f.commitInTransaction("g", 7, "t", 1)
	f.Delete(t.Context(), []string{"g"}, nothingToForget)
	f.inspect(func(sh *shard, _ *machine.Step) {
		if len(sh.transactions[7]) > 0 {
			t.Errorf("the transaction still has %v", sh.transactions[7])
		}
	})
}
