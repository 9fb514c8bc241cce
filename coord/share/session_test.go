package share

import (
	"strconv"
	"testing"
)

func TestSessionKeepsNothingOfPartitionsThatItForgets(t *testing.T) {
	p := newStage(t, nil).newPlayer()
	for i := range 20 {
		req := p.fetchOf(0, 0) // which looks at no partition
		if i < 10 {
			req.Forget = []Partition{orders}
		} else {
			p.epoch = openingEpoch
		}
		p.begin(req).wantReply("")
		if se := p.call.session; len(se.active) > len(se.entries) {
			t.Fatalf("request %d leaves %d active entries of %d", i, len(se.active), len(se.entries))
		}
	}
	p.wantNow("")
	p.produce(1, 1)
	p.wantNow("0-0#1")
}

func TestOneConnectionCannotTakeAllSessions(t *testing.T) {
	st := newStage(t, nil)
	greedy, other := st.newPlayer(), st.newPlayer()
	ask := func(member string, epoch int32, want string) {
		t.Helper()
		greedy.member, greedy.epoch = member, epoch
		greedy.wantNow(want)
	}
	for i := range maxClientSessions {
		ask(strconv.Itoa(i), openingEpoch, "")
	}
	const refused = "a connection may have 16 share sessions"
	ask("new", openingEpoch, refused)
	other.wantNow("")
	ask(other.member, openingEpoch, refused) // nor may it take one over
	other.wantNow("")

	ask("0", openingEpoch, "") // its own it may open again, and use
	ask("0", 1, "")
	ask("0", closingEpoch, "")
	ask("new", openingEpoch, "")
}
