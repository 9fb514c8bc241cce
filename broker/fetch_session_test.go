package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A reader is the client's side of a fetch session.
type reader struct {
	topic
	session, epoch int32
}

// openFetchSession asks for a session. Its id is 0 if the broker keeps none.
func openFetchSession(tp topic, offsets ...int64) *reader {
	tp.t.Helper()
	req := tp.fetchOf(offsets...)
	req.SessionEpoch = 0
	resp := call[*kmsg.FetchResponse](tp.client, req)
	wantEqual(tp.t, "partitions in a full reply", len(partitionsOf(resp)), len(offsets))
	return &reader{topic: tp, session: resp.SessionID}
}

// next returns the session's next request, which moves partitions 0, 1 and so on.
func (r *reader) next(offsets ...int64) *kmsg.FetchRequest {
	r.epoch++
	req := r.fetchOf(offsets...)
	req.SessionID, req.SessionEpoch = r.session, r.epoch
	return req
}

func TestFetchSessionSendsOnlyWhatIsNew(t *testing.T) {
	b := start(t)
	tp := newTopic(dial(t, b), 3)
	r := openFetchSession(tp.on(b), 0, 0)
	r.wantFetched(r.next(), "")
	tp.store(batchOf("a"))
	r.wantFetched(r.next(), "0:[a]")
	r.wantFetched(r.next(), "0:[a]") // until the reader moves on
	r.wantFetched(r.next(1), "")
	r.wantFetched(r.next(1, 0, 0), "2:[]")

	forget := r.next()
	forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{TopicID: tp.id, Partitions: []int32{0, 2, 7}}}
	r.park(forget)
	tp.store(batchOf("b"), batchOf("c"), batchOf("d"))
	r.wantWoken(forget, "1:[c]")
	r.wantFetched(r.next(1, 1), "0:[b]")
}

func TestFetchSessionReportsANewLogStart(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	tp.store(batchOf("a", "b"))
	r := openFetchSession(tp, 2)
	r.wantFetched(r.next(), "")
	tp.deleteBefore(2, 1)
	if got := r.fetch(r.next()); len(got) != 1 || got[0].LogStartOffset != 1 {
		t.Errorf("got %+v, want log start 1", got)
	}
}

func TestFetchSessionRefusals(t *testing.T) {
	r := openFetchSession(newTopic(dial(t, start(t)), 1), 0)
	answer := func(what string, version int16, id, epoch int32, want *kerr.Error) {
		t.Helper()
		req := r.fetchOf()
		req.Version, req.SessionID, req.SessionEpoch = version, id, epoch
		wantAnswer(t, what, call[*kmsg.FetchResponse](r.client, req).ErrorCode, want)
	}
	answer("unknown id", 18, r.session^1, 1, kerr.FetchSessionIDNotFound)
	answer("early epoch", 18, r.session, 2, kerr.InvalidFetchSessionEpoch)
	answer("names for ids", 12, r.session, 1, kerr.FetchSessionTopicIDError)
	answer("right epoch", 18, r.session, 1, nil)
	answer("repeated epoch", 18, r.session, 1, kerr.InvalidFetchSessionEpoch)
	answer("closing", 18, r.session, -1, nil)
	answer("closed", 18, r.session, 2, kerr.FetchSessionIDNotFound)
}

func TestEmptiedFetchSessionIsClosed(t *testing.T) {
	r := openFetchSession(newTopic(dial(t, start(t)), 1), 0)
	forget := r.next()
	forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{TopicID: r.id, Partitions: []int32{0}}}
	resp := call[*kmsg.FetchResponse](r.client, forget)
	wantEqual(t, "error and session", fmt.Sprint(resp.ErrorCode, resp.SessionID), "0 0")
	wantAnswer(t, "afterwards", call[*kmsg.FetchResponse](r.client, r.next(0)).ErrorCode, kerr.FetchSessionIDNotFound)
}

func TestClosingASessionEndsItsLongPoll(t *testing.T) {
	b := start(t)
	tp := newTopic(dial(t, b), 1)
	r := openFetchSession(tp.on(b), 0)
	poll, closing := r.next(), tp.fetchOf()
	r.park(poll)
	closing.SessionID = r.session
	tp.fetch(closing)
	wantAnswer(t, "poll", receive[*kmsg.FetchResponse](r.client, poll).ErrorCode, kerr.FetchSessionIDNotFound)
}

func TestSessionsInUseAreNotEvicted(t *testing.T) {
	tp := newTopic(dial(t, start(t, "max.incremental.fetch.session.cache.slots=1")), 1)
	first := openFetchSession(tp, 0)
	wantEqual(t, "the id of a session too many", openFetchSession(tp, 0).session, 0)
	tp.store(batchOf("a"))
	first.wantFetched(first.next(), "0:[a]")

	closing := tp.fetchOf()
	closing.SessionID = first.session
	tp.fetch(closing)
	wantEqual(t, "the slot is free again", openFetchSession(tp, 0).session != 0, true)
}

func TestSessionThatOutgrowsTheBoundIsEvicted(t *testing.T) {
	tp := topic{dial(t, start(t)), strings.Repeat("n", 30000), [16]byte{}}
	req := tp.fetchOf(0)
	req.Version, req.SessionEpoch = 12, 0
	r := reader{topic: tp, session: call[*kmsg.FetchResponse](tp.client, req).SessionID}
	for step, want := range []*kerr.Error{nil, nil, kerr.FetchSessionIDNotFound} {
		const partitions = 3500 // one request may not name many more under so long a name
		req = r.next(make([]int64, partitions)...)
		req.Version = 12
		for i := range partitions {
			req.Topics[0].Partitions[i].Partition += int32(step * partitions)
		}
		wantAnswer(t, "growth", call[*kmsg.FetchResponse](tp.client, req).ErrorCode, want)
	}
	wantEqual(t, "there is room again", openFetchSession(tp, 0).session != 0, true)
}

func TestFetchSessionStarvesNoPartition(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 3)
	r := openFetchSession(tp, 0, 0, 0)
	for range 3 {
		tp.store(batchOf("v"), batchOf("v"), batchOf("v"))
	}
	offsets := make([]int64, 3)
	for round := range 3 {
		for range offsets {
			req := r.next(offsets...)
			req.MaxBytes = 1
			for _, p := range r.fetch(req) {
				offsets[p.Partition] += int64(len(recordsIn(t, p.RecordBatches)))
			}
		}
		wantEqual(t, "offsets", fmt.Sprint(offsets), fmt.Sprint([]int{round + 1, round + 1, round + 1}))
	}
}

func TestTopicDeletedUnderAFetchSession(t *testing.T) {
	b := start(t)
	tp := newTopic(dial(t, b), 1)
	r := openFetchSession(tp.on(b), 0)
	poll := r.next()
	r.park(poll)
	tp.delete()
	got := partitionsOf(receive[*kmsg.FetchResponse](r.client, poll))[0].ErrorCode
	if got != kerr.NotLeaderForPartition.Code && got != kerr.UnknownTopicID.Code {
		t.Errorf("got error %d, want one that sends the client to Metadata", got)
	}
	createTopic(tp.client, tp.name, 1)
	r.wantFetched(r.next(), "0:UNKNOWN_TOPIC_ID") // the name is another topic's now
}
