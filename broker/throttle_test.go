package broker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A client with this quota gets a second's worth at once, and then a batch each tenth of a second.
const quotaRate, quotaBatchBytes, quotaBatches = 100_000, 10_000, 16

// wantHeld runs something that moves quotaBatches. The last is served before it is paid for.
func wantHeld(t *testing.T, run func()) {
	t.Helper()
	began := time.Now()
	run()
	if took, least := time.Since(began), (quotaBatches-1)*quotaBatchBytes*time.Second/quotaRate-time.Second-time.Millisecond; took < least {
		t.Errorf("it took %v, and the quota takes %v", took, least)
	}
}

func TestQuotaHoldsAClientThatIgnoresIt(t *testing.T) {
	b := startSecured(t, "log.fsync=never")
	for _, key := range []string{"producer_byte_rate", "consumer_byte_rate"} {
		b.admin.setQuota("user", key, quotaRate)
		b.admin.setQuota("user=ANONYMOUS", key, 1e12)
	}
	batch := batchOf(strings.Repeat("x", quotaBatchBytes))
	oneBatch := func(tp topic, offset int64) *kmsg.FetchRequest {
		req := tp.fetchOf(offset)
		req.MaxBytes = 1
		return req
	}
	for name, run := range map[string]func(tp topic, connect func() *client){
		"producing in one go": func(tp topic, connect func() *client) {
			c, req := connect(), tp.produceOf(batch)
			for range quotaBatches {
				c.send(req)
			}
			for range quotaBatches {
				receive[kmsg.Response](c, req)
			}
		},
		"producing without acks": func(tp topic, connect func() *client) {
			c, req := connect(), tp.produceOf(batch)
			for req.Acks = 0; c.sent < quotaBatches; {
				c.send(req)
			}
			tp.values(2 * quotaBatches)
		},
		"producing on new connections": func(tp topic, connect func() *client) {
			for range quotaBatches {
				connect().wantDone(tp.produceOf(batch))
			}
		},
		"fetching": func(tp topic, connect func() *client) {
			c := connect()
			for offset := range int64(quotaBatches) {
				c.wantDone(oneBatch(tp, offset))
			}
		},
		"fetching on new connections": func(tp topic, connect func() *client) {
			for offset := range int64(quotaBatches) {
				connect().wantDone(oneBatch(tp, offset))
			}
		},
	} {
		user := "CN=" + name + ",O=Weir"
		b.admin.grant(user, "All Topic topic-*")
		config := b.ca.trusting(b.ca.issue(name))
		t.Run(name, func(t *testing.T) {
			tp := newTopic(dial(t, b.Broker), 1)
			for range quotaBatches {
				tp.store(batch)
			}
			wantHeld(t, func() { run(tp, func() *client { return dialTLS(t, b.Addrs()[onSSL], config) }) })
		})
	}
}

type throttled interface {
	kmsg.Response
	kmsg.ThrottleResponse
}

func TestThrottledClientIsToldAndGoesOnWhenItsQuotaIsLifted(t *testing.T) {
	b := start(t)
	tp := newTopic(dial(t, b), 1)
	tp.store(batchOf(strings.Repeat("x", 1000)))
	for key, req := range map[string]kmsg.Request{"producer_byte_rate": tp.produceOf(batchOf(strings.Repeat("x", 1000))), "consumer_byte_rate": tp.fetchOf(0)} {
		tp.setQuota("client-id=test", key, 1)
		c := dial(t, b)
		if pauseMs, _ := call[throttled](c, req).Throttle(); pauseMs < 999_000 {
			t.Errorf("%s: told to pause for %d ms", key, pauseMs)
		}
		c.send(req)

		other, err := try[throttled](dial(t, b), req) // which has no client id
		must(t, err)
		pauseMs, _ := other.Throttle()
		wantEqual(t, "the pause of another client id", pauseMs, 0)

		tp.setQuota("client-id=test", key, 0)
		pauseMs, _ = receive[throttled](c, req).Throttle()
		wantEqual(t, "the pause without a quota", pauseMs, 0)
	}
}
