package netpoll

import (
	"crypto/tls"
	"encoding/binary"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-mq/weir/internal/testsize"
)

var firstSeed = flag.Uint64("seed", 1, "the first seed of TestRandomTraffic")

// A request's first byte says how it is to be served.
const (
	atOnce    = iota
	pipelined // answered on Wake, while later frames are taken
	barrier   // left until all before it are answered
	blocking  // taken only in a blocking turn
	kinds
)

// answer is what a request gets: its checksum and a part of the file chosen by that.
type answer struct {
	sum            uint32
	offset, length int
	ready          *atomic.Bool // nil if it is ready at once
}

func answerTo(request []byte, f *testFile) answer {
	sum := crc32.ChecksumIEEE(request)
	length := int(sum>>8) % (len(f.content) >> (sum % 16))
	return answer{sum: sum, offset: int(sum>>4) % (len(f.content) - length), length: length}
}

type randomSession struct {
	t       *testing.T
	conn    *Conn
	file    *testFile
	rng     *rand.Rand
	owed    []answer
	serving atomic.Bool
	wakers  *sync.WaitGroup
}

func (s *randomSession) Close() {}

func (s *randomSession) Serve(t *Turn) (taken int, next Next) {
	if s.serving.Swap(true) {
		s.t.Error("turns overlap")
	}
	defer s.serving.Store(false)
	s.pay(t.Out)
	for _, frame := range t.Frames {
		if t.Out.Full() || frame[0] == barrier && len(s.owed) > 0 {
			break
		}
		if frame[0] == blocking && !t.MayBlock {
			return taken, Block
		}
		a := answerTo(frame, s.file)
		if frame[0] == pipelined {
			a.ready = new(atomic.Bool)
			s.wakers.Go(func() { a.ready.Store(true); s.conn.Wake() })
		}
		clear(frame)
		s.owed = append(s.owed, a)
		s.pay(t.Out)
		taken++
	}
	if len(s.owed) > 0 {
		return taken, Waiting
	}
	return taken, Idle
}

// pay writes the answers that are ready, each cut at random into bytes and ranges.
func (s *randomSession) pay(out *Output) {
	for ; len(s.owed) > 0 && (s.owed[0].ready == nil || s.owed[0].ready.Load()); s.owed = s.owed[1:] {
		a := s.owed[0]
		out.Commit(binary.BigEndian.AppendUint32(appendPrefix(out.Buffer(), 4+a.length), a.sum))
		for a.length > 0 {
			n := min(a.length, 1+s.rng.IntN(2*a.length))
			if way := s.rng.IntN(4); way < 2 {
				out.Commit(append(out.Buffer(), s.file.content[a.offset:][:n]...))
			} else {
				out.SendFile(s.file.slice(a.offset, n, way == 3))
			}
			a.offset, a.length = a.offset+n, a.length-n
		}
	}
}

// The seed fixes the traffic and the settings; the schedule differs from run to run.
func TestRandomTraffic(t *testing.T) {
	seeds, tlsEvery := uint64(3), uint64(3)
	if testsize.Full() {
		seeds, tlsEvery = 200, 1
	}
	for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { randomTraffic(t, seed, tlsPair{}) })
		if (seed-*firstSeed)%tlsEvery == 0 {
			t.Run(fmt.Sprint("TLS,seed=", seed), func(t *testing.T) { randomTraffic(t, seed, newTLSPair(t, tls.VersionTLS12+uint16(seed%2))) })
		}
	}
}

func randomTraffic(t *testing.T, seed uint64, pair tlsPair) {
	rng := rand.New(rand.NewPCG(seed, 0))
	f := newTestFile(t, 1<<20)
	var wakers, clients sync.WaitGroup
	t.Cleanup(wakers.Wait)
	s := startWith(t, SocketOptions{SendBufferBytes: rng.IntN(2) * 128 << 10}, Config{
		Loops:            1 + rng.IntN(2),
		MaxBufferedBytes: []int64{1, 300 << 10, 0}[seed%3],
		StallTimeout:     time.Hour,
	}, func(c *Conn) Session {
		return &randomSession{t: t, conn: c, file: f, rng: rand.New(rand.NewPCG(seed, 1)), wakers: &wakers}
	}, pair.server)
	noise := randomBytes(byte(seed), 1<<20)
	for range 4 {
		var stream []byte
		var answers []answer
		for range 150 {
			size := 1 + rng.IntN(1<<rng.IntN(20))
			stream = appendFrame(stream, noise[rng.IntN(len(noise)-size):][:size])
			request := stream[len(stream)-size:]
			request[0] %= kinds
			answers = append(answers, answerTo(request, f))
		}
		c, cuts := pair.dial(s), rand.New(rand.NewPCG(seed, rng.Uint64()))
		clients.Go(func() {
			if err := writeInFragments(c, stream, cuts); err != nil {
				t.Error(err)
			}
		})
		clients.Go(func() {
			for i, a := range answers {
				if err := c.check(append(binary.BigEndian.AppendUint32(nil, a.sum), f.content[a.offset:][:a.length]...)); err != nil {
					t.Errorf("reply %d: %v", i, err)
					return
				}
			}
		})
	}
	clients.Wait()
	s.waitForConnections(0)
}

func writeInFragments(c client, stream []byte, cuts *rand.Rand) error {
	for len(stream) > 0 {
		n, err := c.Write(stream[:min(len(stream), 1+cuts.IntN(1<<cuts.IntN(19)))])
		if err != nil {
			return err
		}
		stream = stream[n:]
	}
	return c.CloseWrite()
}
