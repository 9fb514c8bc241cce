package broker

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// This test is inside the package so that it can choose the time.
func TestIdleFetchSessionMakesRoom(t *testing.T) {
	kept, began := fetchSessions{slots: 2, byID: map[int32]*fetchSession{}}, time.Now()
	find := func(id, epoch int32, after time.Duration) *fetchSession {
		t.Helper()
		s, err := kept.find(&kmsg.FetchRequest{SessionID: id, SessionEpoch: epoch, Topics: make([]kmsg.FetchRequestTopic, 1)}, "", began.Add(after))
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	idle, busy := find(0, openingEpoch, 0), find(0, openingEpoch, 0)
	find(busy.id, 1, sessionIdle)
	if late := find(0, openingEpoch, sessionIdle+time.Second); late.id == 0 || !idle.closed || busy.closed {
		t.Errorf("new id %d, idle closed %v, busy closed %v; want only the idle one replaced", late.id, idle.closed, busy.closed)
	}
}

func TestFetchesWaitOnlyWhileThereIsMemory(t *testing.T) {
	var kept fetchSessions
	large, late, small := &fetchSession{bytes: maxSessionBytes}, &fetchSession{bytes: freeWaitBytes + 1}, &fetchSession{bytes: freeWaitBytes}
	if got := [...]bool{kept.letWait(large), kept.letWait(late), kept.letWait(small), kept.letWait(large)}; got != [...]bool{true, false, true, true} {
		t.Errorf("may wait: %v", got)
	}
	for _, s := range []*fetchSession{large, late, small} {
		s.close()
	}
	if n := kept.waitingBytes.Load(); n != 0 {
		t.Errorf("%d bytes are still counted", n)
	}
}
