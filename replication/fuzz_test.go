package replication

import (
	"slices"
	"testing"
	"time"

	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/replication/rules"
	"github.com/weir-mq/weir/wire/wiretest"
)

// FuzzStream damages one request or one reply of a follower's stream. Whatever that says, neither
// replica may commit past its log's end.
func FuzzStream(f *testing.F) {
	for at := uint16(0); at < 100; at += 25 {
		for _, isReply := range []bool{false, true} {
			f.Add(isReply, at, []byte{0x7f, 0xff})
		}
	}
	f.Add(true, uint16(90), []byte{})
	f.Fuzz(func(t *testing.T, isReply bool, at uint16, patch []byte) {
		p := newPair(t, 1)
		for range 2 {
			p.ask()
			p.answer()
			p.produce()
		}
		request, _ := p.fetcher.nextRequest(rules.Peer{ID: followerID}, true)
		if !isReply {
			request = wiretest.Spliced(request, at, patch)
		}
		p.reply = p.reply[:0]
		if p.feed.Receive(0, request, time.Now()) == nil {
			_, err := p.feed.Serve(p, true, time.Now().Add(heartbeat))
			p.must(err)
		}
		if len(p.reply) > 0 {
			reply := p.reply[peer.ReplyHeaderBytes:]
			if isReply {
				reply = wiretest.Spliced(reply, at, patch)
			}
			_ = p.fetcher.apply(reply) // An error ends the connection.
		}

		for _, replica := range slices.Concat(p.leaders, p.fetcher.manager.Replicas(p.leaders[0].Name().TopicID)) {
			offsets, err := replica.log.Offsets()
			p.must(err)
			if committed := replica.log.Committed(); committed > offsets.End || offsets.Start > offsets.End {
				t.Errorf("%d is committed in a log of %+v", committed, offsets)
			}
		}
	})
}
