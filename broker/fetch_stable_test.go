package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTxnReadCommitted(t *testing.T) {
	tp := transactionalTopic(t, 1)
	x, y, z := newTransactor(tp), newTransactor(tp), newTransactor(tp)
	tp.store(batchOf("plain"))
	x.write(newProduce, 0, "x")
	y.write(newProduce, 0, "y")
	y.end(newEnd, false)
	tp.wantLog("plain 1/4")
	all := tp.fetch(tp.fetchOf(0))[0]
	wantEqual(t, "read_uncommitted", logOf(t, all), "plain x y ABORT 1/4")
	wantEqual(t, "past the last stable offset", logOf(t, tp.fetch(tp.stableFetchOf(2))[0]), "1/4")

	z.write(newProduce, 0, "z")
	x.end(newEnd, false)
	for version := int16(4); version <= 18; version++ {
		req := tp.stableFetchOf(0)
		req.Version = version
		wantEqual(t, "by first offset", logOf(t, tp.fetch(req)[0]), "plain x y ABORT aborted@1 aborted@2 4/6")
	}
	z.end(newEnd, true)
	wantEqual(t, "after y's marker", logOf(t, tp.fetch(tp.stableFetchOf(4))[0]), "z ABORT COMMIT aborted@1 7/7")
}

func TestMarkerWakesAWaitingFetch(t *testing.T) {
	b := start(t, smallStateTopics...)
	x := newTransactor(newTopic(dial(t, b), 1))
	waiting, req := x.on(b), x.stableFetchOf(0)
	req.SessionEpoch = 0
	session := call[*kmsg.FetchResponse](waiting.client, req).SessionID
	req = x.stableFetchOf()
	req.SessionID, req.SessionEpoch = session, 1
	waiting.park(req)
	x.write(newProduce, 0, "a")
	x.end(newEnd, false)
	wantEqual(t, "fetched", logOf(t, partitionsOf(receive[*kmsg.FetchResponse](waiting.client, req))[0]), "a ABORT aborted@0 2/2")
}
