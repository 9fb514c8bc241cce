package broker_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/wire/wiretest"
)

// advertised returns the broker's own table of APIs, so a new one is fuzzed with no more ado.
func advertised(f *testing.F) []kmsg.ApiVersionsResponseApiKey {
	b, err := broker.Start(broker.Config{DataDir: f.TempDir(), Settings: settingsOf()})
	must(f, err)
	defer func() { must(f, b.Close()) }()
	return call[*kmsg.ApiVersionsResponse](dial(f, b), &kmsg.ApiVersionsRequest{}).ApiKeys
}

// FuzzHandlers sends a series of well-formed requests with any values. Each must get an answer that can
// be read, at the latest when its client hangs up.
func FuzzHandlers(f *testing.F) {
	apis, tg := advertised(f), newTarget(f)
	for i, a := range apis {
		for version := a.MinVersion; version <= a.MaxVersion; version++ {
			f.Add(uint8(i), uint8(version-a.MinVersion), []byte{}, uint64(0))
		}
		f.Add(uint8(i), uint8(0), []byte{}, uint64(i+1))
	}
	f.Fuzz(func(t *testing.T, api, version uint8, input []byte, seed uint64) {
		tg.run(t, func(s scene) {
			s.dice = &dice{input: input}
			if seed != 0 {
				s.more = rand.New(rand.NewPCG(seed, 0))
			}
			for api, version, left := int(api), int(version), 40; left > 0; api, version, left = s.evenly(), s.evenly(), left-1 {
				a := apis[api%len(apis)]
				req := s.request(kmsg.Key(a.ApiKey), a.MinVersion+int16(version)%(a.MaxVersion-a.MinVersion+1))
				defer tg.ask(t, req)()
				if len(s.input) == 0 && s.more == nil {
					break
				}
			}
		})
	})
}

// ask sends a request, and leaves it waiting if it is not soon answered. finish ends that wait.
func (tg *target) ask(t *testing.T, req kmsg.Request) (finish func()) {
	produce, isProduce := req.(*kmsg.ProduceRequest)
	if req.AppendTo([]byte{0}) == nil {
		return func() {} // a string is too long for its version
	}
	t.Logf("%T %.1000v", req, req)
	c := tg.dial(t)
	c.send(req)
	must(t, c.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	first := make([]byte, 1)
	n, _ := c.Read(first) // The reply's reading meets any lasting error again.
	socket := c.Conn
	return func() {
		_ = socket.(*net.TCPConn).CloseWrite() // The broker may have closed it.
		if isProduce && produce.Acks == 0 {
			c.wantClosed()
			return
		}
		c.Conn = resumed{socket, io.MultiReader(bytes.NewReader(first[:n]), socket)}
		receive[kmsg.Response](c, req)
	}
}

// resumed is a connection of which some bytes have been read ahead.
type resumed struct {
	net.Conn
	rest io.Reader
}

func (r resumed) Read(p []byte) (int, error) { return r.rest.Read(p) }

// FuzzFrames sends any bytes as a request.
func FuzzFrames(f *testing.F) {
	apis, tg := advertised(f), newTarget(f)
	for _, a := range apis {
		for _, version := range slices.Compact([]int16{a.MinVersion, a.MaxVersion}) {
			f.Add(new(kmsg.RequestFormatter).AppendRequest(nil, wiretest.Populated(kmsg.Key(a.ApiKey), version), 1)[4:])
		}
	}
	f.Add([]byte{byte(peer.Control >> 8), byte(peer.Control & 0xff), 0, 0, 0, 0, 0, 1, 0, 0})
	f.Fuzz(func(t *testing.T, frame []byte) {
		tg.run(t, func(scene) { wantSurvived(tg.dial(t), framed(frame)) })
	})
}
