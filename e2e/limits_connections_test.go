//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/wire/record"
)

func (s siege) awaitDescriptorsBelow(n int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("the broker has fewer than %d descriptors", n), func() bool {
		open, err := (&process.Process{Pid: int32(s.PID())}).NumFDs()
		check(s.t, err)
		return int(open) < n
	})
}

func TestLimitsOnTenThousandConnections(t *testing.T) {
	const connections, spare = 10_000, 50
	besiege(t, 256, 1<<10, []string{fmt.Sprint("max.connections=", connections+spare), "log.max.open.files=1000"}, func(s siege) {
		createTopic(t, s.Broker, "quiet", 1)
		writer, poll := s.dial(), rawFetch("quiet")
		var conns []rawConn
		for {
			c := s.dial()
			if _, err := exchange[kmsg.Response](c, &kmsg.ApiVersionsRequest{}); err != nil {
				break
			}
			_, err := c.Write(frameOf(poll))
			check(t, err)
			if conns = append(conns, c); len(conns) > connections+spare {
				t.Fatal("max.connections was passed")
			}
		}
		if len(conns) < connections {
			t.Fatalf("connection %d was refused", len(conns)+1)
		}
		_, err := exchange[kmsg.Response](writer, rawProduce("quiet", record.Build(record.BuildOptions{}, record.Record{Value: []byte("news")})))
		check(t, err)
		for _, c := range conns {
			resp, err := answerTo[*kmsg.FetchResponse](c, poll)
			if check(t, err); !bytes.Contains(resp.Topics[0].Partitions[0].RecordBatches, []byte("news")) {
				t.Fatalf("a consumer got %+v", resp)
			}
			check(t, c.Close())
		}
		s.awaitDescriptorsBelow(200)
	})
}

func TestLimitsOnDeafConnections(t *testing.T) {
	// Small socket buffers leave the replies with the broker, and not with the kernel.
	besiege(t, 512, 1<<10, []string{"queued.max.response.bytes=67108864", "socket.send.buffer.bytes=32768"}, func(s siege) {
		fillTopic(t, s.Broker, "backlog", 16, kgo.ProducerBatchMaxBytes(4<<10))
		fetch := rawFetch("backlog")
		fetch.MaxBytes = 12 << 10 // so little is copied into the reply
		requests := bytes.Repeat(frameOf(fetch), 200)
		first := s.dial()
		for i := range testsize.Pick(500, 2000) {
			c := first
			if i > 0 {
				c = s.dial()
			}
			_, err := c.Write(requests)
			check(t, err)
		}
		s.awaitDescriptorsBelow(300)
		_, err := first.awaitClose()
		check(t, err)
	})
}

func TestLimitsOnHalfOpenConnections(t *testing.T) {
	besiege(t, 256, 1<<10, []string{"connections.max.idle.ms=2000"}, func(s siege) {
		createTopic(t, s.Broker, "quiet", 1)
		poll := frameOf(rawFetch("quiet"))
		for range 500 {
			s.dial() // A peer that has vanished sends nothing, or part of a frame.
			_, err := s.dial().Write(poll[:10])
			check(t, err)
			// One that has stopped sending may leave requests that would wait for a day.
			c := s.dial()
			_, err = c.Write(bytes.Repeat(poll, 2))
			check(t, err)
			check(t, c.CloseWrite())
		}
		_, err := s.dial().awaitClose()
		check(t, err)
		s.awaitDescriptorsBelow(200)
	})
}
