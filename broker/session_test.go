package broker_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	dir := t.TempDir()
	tp := newTopic(dial(t, start(t, "log.dirs="+dir)), 2, "segment.bytes=1048576")
	var requests []kmsg.Request
	var want []string
	for i := range 3000 {
		want = append(want, fmt.Sprint(i, strings.Repeat(".", i%7*400)))
		req := tp.produceOf(batchOf(want[i]), batchOf("other"))
		req.Acks = []int16{-1, 1, 0}[i%3]
		requests = append(requests, req)
		// The first run of produces is longer than a connection may have pending.
		if i > 1500 && i%99 == 0 {
			requests = append(requests, tp.offsetsOf(-1), tp.fetchOf(int64(i)), metadataFor(12, tp.name))
		}
	}
	var sender sync.WaitGroup
	defer sender.Wait()
	id := tp.sent
	sender.Go(func() { tp.send(requests...) })

	var produced int64
	for _, req := range requests {
		id++
		if produce, ok := req.(*kmsg.ProduceRequest); ok {
			if produced++; produce.Acks == 0 {
				continue
			}
		}
		switch resp := receive[kmsg.Response](tp.client, req).(type) {
		case *kmsg.ProduceResponse:
			for _, p := range resp.Topics[0].Partitions {
				wantProduced(t, id, p, nil, produced-1)
			}
		case *kmsg.ListOffsetsResponse:
			wantEqual(t, "latest offset", resp.Topics[0].Partitions[0].Offset, produced)
		case *kmsg.FetchResponse:
			wantEqual(t, "fetched", summary(t, partitionsOf(resp)), "0:["+want[produced-1]+"]")
		}
		wantEqual(t, "correlation id", tp.received, id)
	}
	sender.Wait()
	wantEqual(t, "values are equal", slices.Equal(tp.values(len(want)), want), true)
	if segments, err := filepath.Glob(filepath.Join(dir, tp.name+"-0", "*.log")); len(segments) < 3 {
		t.Errorf("got segments %v (%v), want several", segments, err)
	}
}

func TestRequestsWaitBehindALongPoll(t *testing.T) {
	b := start(t)
	tp := newTopic(dial(t, b), 1)
	poll, produce := tp.fetchOf(0), tp.produceOf(batchOf("second"))
	tp.park(poll)
	tp.send(produce)
	tp.on(b).store(batchOf("first"))
	tp.wantWoken(poll, "0:[first]")
	wantProduced(t, "produce", receive[*kmsg.ProduceResponse](tp.client, produce).Topics[0].Partitions[0], nil, 1)
}

func TestMalformedFrameClosesOnlyItsConnection(t *testing.T) {
	b := start(t)
	tp := newTopic(dial(t, b), 2)
	tp.store(batchOf("a"), batchOf("b"))
	cut := func(req kmsg.Request, bytes int) []byte {
		frame := new(kmsg.RequestFormatter).AppendRequest(nil, req, 1)
		return framed(frame[4 : len(frame)-bytes])
	}
	header := func(key, version byte) []byte { return []byte{0, key, 0, version, 0, 0, 0, 1, 0xff, 0xff} }
	for name, data := range map[string][]byte{
		"negative length":     {0xff, 0xff, 0xff, 0xff},
		"HTTP":                []byte("GET / HTTP/1.1\r\n\r\n"),
		"empty":               framed(nil),
		"half a header":       framed(header(3, 0)[:5]),
		"unknown API":         framed(header(250, 0)),
		"too new a Produce":   framed(header(0, 99)),
		"too new a Fetch":     framed(header(1, 99)),
		"false count":         framed(append(header(3, 1), 0x7f, 0xff, 0xff, 0xff)),
		"too large to decode": framed(append(header(3, 1), make([]byte, 8<<20)...)),
		"Fetch cut short":     cut(tp.fetchOf(0), 9),
		"Produce cut short":   cut(tp.produceOf(batchOf("x"), batchOf("y")), 9),
	} {
		t.Run(name, func(t *testing.T) {
			c := dial(t, b)
			_, err := c.Write(data)
			must(t, err)
			c.wantClosed()
		})
	}
	tp.store(batchOf("c"), batchOf("d"))
	tp.wantFetched(tp.fetchOf(0, 0), "0:[a c] 1:[b d]")
}
