package bench

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestReadBackRefusesWhatWasNotCommitted(t *testing.T) {
	sender := &transactor{value: []byte("v"), committed: 2}
	stranger, changed := &transactor{index: 1}, &transactor{value: []byte("w")}
	for name, c := range map[string]struct {
		read []*kgo.Record
		want string
	}{
		"as committed":  {[]*kgo.Record{sender.record(0), sender.record(1)}, ""},
		"lost":          {[]*kgo.Record{sender.record(1)}, "transaction 0"},
		"repeated":      {[]*kgo.Record{sender.record(0), sender.record(0)}, "transaction 1"},
		"not committed": {[]*kgo.Record{sender.record(0), sender.record(1), sender.record(2)}, "transaction 2"},
		"changed":       {[]*kgo.Record{changed.record(0)}, "transaction 0"},
		"invented":      {[]*kgo.Record{stranger.record(0)}, "no producer"},
	} {
		t.Run(name, func(t *testing.T) {
			producers := []*transactor{new(*sender)}
			wantError(t, checkAll(func(r *kgo.Record) error { return takeCommitted(producers, r) }, c.read), c.want)
		})
	}
}

func TestLeaderRefusesAMissingMemberOrAnOldSubscription(t *testing.T) {
	g := &group{topic: &topic{name: "t"}, members: make([]*member, 2)}
	old := kmsg.JoinGroupResponseMember{ProtocolMetadata: g.subscription()}
	g.generation++
	newest := kmsg.JoinGroupResponseMember{ProtocolMetadata: g.subscription()}
	for want, joined := range map[string][]kmsg.JoinGroupResponseMember{
		"": {newest, newest}, "1 members of 2": {newest}, "not the newest": {newest, old},
	} {
		_, err := g.assign(joined, nil)
		wantError(t, err, want)
	}
}
