//go:build e2e

package e2e

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/wire/record"
	"github.com/weir-mq/weir/wire/wiretest"
)

func TestLimitsOnDamagedFrames(t *testing.T) {
	besiege(t, 256, 1<<10, nil, func(s siege) {
		apis, rng := s.apis(), rand.New(rand.NewPCG(1, 0))
		lies := [][]byte{{0x7f, 0xff, 0xff, 0xff}, {0xff, 0xff, 0xff, 0xff, 0x07}, {0x05, 0xff, 0xff, 0xff}, {0x80, 0, 0, 0}, {0xff}, {0}}
		for range testsize.Pick(5000, 100_000) {
			a := apis[rng.IntN(len(apis))]
			frame := frameOf(wiretest.Populated(kmsg.Key(a.ApiKey), a.MinVersion+int16(rng.IntN(int(a.MaxVersion-a.MinVersion+1)))))
			for range 1 + rng.IntN(3) {
				switch at := rng.IntN(len(frame)); rng.IntN(4) {
				case 0:
					frame[at] ^= 1 << rng.IntN(8)
				case 1:
					frame = frame[:max(at, 5)]
					binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
				default:
					copy(frame[at:], lies[rng.IntN(len(lies))])
				}
			}
			s.atOnce(1, func(c rawConn) error {
				_, _ = c.Write(frame) // The broker may close first.
				_ = c.CloseWrite()
				_, err := c.awaitClose()
				return err
			})
		}
		if output := s.Log(); strings.Contains(output, "panic") {
			t.Errorf("the broker printed:\n%s", output)
		}
	})
}

func TestLimitsOnFramesThatLieAboutTheirSize(t *testing.T) {
	const maxFrameBytes = 100 << 20
	besiege(t, 1280, 900<<10, nil, func(s siege) {
		check(t, s.dial().wantRefused(binary.BigEndian.AppendUint32(nil, maxFrameBytes+1)))
		lie := append(binary.BigEndian.AppendUint32(nil, maxFrameBytes), make([]byte, 20<<20)...)
		for range 1000 {
			_, err := s.dial().Write(lie[:100])
			check(t, err)
		}
		var liars sync.WaitGroup
		defer liars.Wait()
		closed := make(chan error, 40)
		for range cap(closed) {
			c := s.dial()
			defer func() { _ = c.Close() }()
			liars.Go(func() { closed <- c.wantRefused(lie) })
		}
		check(t, <-closed)
		// The liars have all the room that a frame of this size may use, or wait for it.
		createTopic(t, s.Broker, "large", 1, "max.message.bytes", fmt.Sprint(maxFrameBytes))
		batch := record.Build(record.BuildOptions{}, record.Record{Value: make([]byte, 20<<20)})
		resp, err := exchange[*kmsg.ProduceResponse](s.dial(), rawProduce("large", batch))
		check(t, err)
		check(t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
		if len(closed) > cap(closed)/2 {
			t.Errorf("an honest frame had to wait for %d of %d liars", len(closed), cap(closed))
		}
	})
}

func TestLimitsOnDecompressionBombs(t *testing.T) {
	var bombs [][]byte
	for _, codec := range []record.Codec{record.Gzip, record.Snappy, record.LZ4, record.Zstd} {
		bombs = append(bombs, record.Build(record.BuildOptions{Codec: codec}, record.Record{Value: make([]byte, 129<<20)}))
	}
	besiege(t, 1536, 1<<10, nil, func(s siege) {
		createTopic(t, s.Broker, "bombed", 1, "max.message.bytes", fmt.Sprint(10<<20))
		for _, bomb := range bombs {
			req := rawProduce("bombed", slices.Repeat([][]byte{bomb}, max(1, 4<<20/len(bomb)))...)
			s.atOnce(testsize.Pick(4, 32), func(c rawConn) error {
				resp, err := exchange[*kmsg.ProduceResponse](c, req)
				if err == nil && resp.Topics[0].Partitions[0].ErrorCode != kerr.MessageTooLarge.Code {
					return fmt.Errorf("a bomb got %+v", resp.Topics[0].Partitions[0])
				}
				return err
			})
		}
		if n := countRecords(t, s.Broker, "bombed"); n > 0 {
			t.Errorf("%d bombs were stored", n)
		}
	})
}

func TestLimitsOnHugeCounts(t *testing.T) {
	const maxEntries, maxRequestBytes = 500_000, 8 << 20
	besiege(t, 1024, 1<<10, nil, func(s siege) {
		s.awaitCoordinators()
		// Of all requests, one with a tag on each empty item takes the most memory to decode.
		tagged := &kmsg.DescribeProducersRequest{Topics: make([]kmsg.DescribeProducersRequestTopic, 1)}
		tagged.Topics[0].UnknownTags.Set(0, nil)
		tagged.Topics = slices.Repeat(tagged.Topics, maxRequestBytes/6)
		frame := frameOf(tagged)
		s.atOnce(16, func(c rawConn) error { return c.wantRefused(frame) })

		costliest := []kmsg.Key{kmsg.Fetch, kmsg.DescribeConfigs, kmsg.FindCoordinator}
		for _, a := range s.apis() {
			key := kmsg.Key(a.ApiKey)
			if key == kmsg.Produce || testsize.Pick(!slices.Contains(costliest, key), false) {
				continue
			}
			for req := range wiretest.Bloated(key, a.MaxVersion, maxEntries+1) {
				frame := frameOf(req)
				s.atOnce(1, func(c rawConn) error { return c.wantRefused(frame) })
			}
			for _, entries := range []int{maxEntries - 100, maxEntries / 4} {
				for req := range wiretest.Bloated(key, a.MaxVersion, entries) {
					if frame := frameOf(req); len(frame) <= maxRequestBytes {
						s.atOnce(4, func(c rawConn) error { return c.wantAnswered(key, frame) })
					}
				}
			}
		}

		crowded := rawProduce("good", make([][]byte, 100_001)...)
		check(t, s.dial().wantRefused(frameOf(crowded)))
		crowded.Topics[0].Partitions = crowded.Topics[0].Partitions[1:]
		frame = frameOf(crowded)
		s.atOnce(8, func(c rawConn) error { return c.wantAnswered(kmsg.Produce, frame) })
	})
}
