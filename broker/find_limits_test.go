package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir-mq/weir/find"
)

func TestFindOverHTTPIsChargedOnlyByTheBrokerThatWasAsked(t *testing.T) {
	c := startCluster(t, 2, withHTTP)
	asked, leader := c.dial(1), c.dial(2)
	topic{leader, "t", c.createAssigned("t", [][]int32{{2}})}.store(batchOf(strings.Repeat("v", 100_000)))
	leader.setQuota("user", "consumer_byte_rate", 1000)
	// A connection that knows its meter is told of a debt. A new one would only be kept waiting.
	inDebt := func(c *client) bool { return call[*find.Response](c, browsing("missing")).ThrottleMs > 0 }
	wantEqual(t, "debts before", fmt.Sprint(inDebt(asked), inDebt(leader)), "false false")
	_, lines := getFind(t, c.running[1], "topic=t")
	wantEqual(t, "lines", len(lines), 2)
	wantEqual(t, "debts after", fmt.Sprint(inDebt(asked), inDebt(leader)), "true false")
}

func TestFindSendsALargeRecordOnlyOnceThereIsRoomForIt(t *testing.T) {
	b := start(t, withHTTP, "message.max.bytes=4000000")
	tp, large := newTopic(dial(t, b), 1), strings.Repeat("v", find.PageBytes)
	tp.store(batchOf("a", large, large+"v", "b"))
	resp := call[*find.Response](tp.client, browsing(tp.name))
	wantEqual(t, "records, the cursor and the need", fmt.Sprint(len(resp.Parts[0].Records), resp.Parts[0].From, resp.Needs > find.PageBytes), "1 1 true")
	wantFound(t, searchClient(t, b.Addr()), b, tp.name, "", "0:0,1,2,3")
}
