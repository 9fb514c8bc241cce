//go:build !race

// The race detector makes pools forget at random, so allocations are counted without it.

package broker_test

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestWarmProduceDoesNotAllocate(t *testing.T) {
	c := dial(t, start(t))
	for _, version := range []int16{7, 13} {
		tp := newTopic(c, 2, "fsync=never")
		batch := batchOf(slices.Repeat([]string{"value"}, 100)...)
		req := tp.produceOf(batch, batch)
		req.Version = version
		c.send(req)
		first, err := c.frame()
		must(t, err)
		must(t, c.SetReadDeadline(time.Now().Add(patience)))
		frame, reply := new(kmsg.RequestFormatter).AppendRequest(nil, req, 0), make([]byte, 4+len(first))
		allocations := testing.AllocsPerRun(500, func() {
			_, err := c.Write(frame)
			must(t, err)
			_, err = io.ReadFull(c, reply)
			must(t, err)
		})
		wantEqual(t, "allocations", allocations, 0)
		wantEqual(t, "records", tp.offsetAt(-1).Offset, 502*100)
	}
}
