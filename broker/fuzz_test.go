package broker_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/wire/wiretest"
)

// A target is the broker under a fuzz test. Inputs share it for speed, until one changes the
// metadata or many have run.
type target struct {
	root, dir string
	*broker.Broker
	topic  topic
	shape  []byte // of its metadata, as first set up
	inputs int

	mu     sync.Mutex
	alarms []string
}

func newTarget(f *testing.F) *target {
	tg := &target{root: f.TempDir()}
	f.Cleanup(func() {
		if tg.Broker != nil {
			tg.retire(f)
		}
	})
	return tg
}

// Write takes the broker's log. It survives a panic, and says so there.
func (tg *target) Write(line []byte) (int, error) {
	if has(string(line), "level=ERROR", "panic") {
		tg.mu.Lock()
		defer tg.mu.Unlock()
		tg.alarms = append(tg.alarms, strings.ReplaceAll(string(line), `\n`, "\n"))
	}
	return len(line), nil
}

func (tg *target) wantNoAlarm(t testing.TB) {
	t.Helper()
	tg.mu.Lock()
	defer tg.mu.Unlock()
	for _, line := range tg.alarms {
		t.Errorf("the broker logged %.5000s", line)
	}
	tg.alarms = nil
}

func (tg *target) start(t testing.TB) {
	t.Helper()
	settings := map[string]string{}
	for _, setting := range quickGroups("log.journal.bytes=1048576", "log.fsync=never", "max.partitions=200", "num.network.threads=1") {
		key, value, _ := strings.Cut(setting, "=")
		settings[key] = value
	}
	var err error
	tg.Broker, err = broker.Start(broker.Config{DataDir: tg.dir, Listen: "127.0.0.1:0", Settings: settings, Logger: slog.New(slog.NewTextHandler(tg, nil))})
	must(t, err)
}

// retire checks that a new process can load what the inputs have stored.
func (tg *target) retire(t testing.TB) {
	t.Helper()
	must(t, tg.Close())
	tg.start(t)
	conn, err := net.Dial("tcp", tg.Addr())
	must(t, err)
	c := &client{t: t, Conn: conn}
	for deadline := time.Now().Add(patience); call[*kmsg.ListGroupsResponse](c, &kmsg.ListGroupsRequest{}).ErrorCode != 0 ||
		call[*kmsg.ListTransactionsResponse](c, &kmsg.ListTransactionsRequest{}).ErrorCode != 0; {
		if tg.wantNoAlarm(t); t.Failed() || time.Now().After(deadline) {
			t.Error("the coordinators do not load")
			break
		}
	}
	must(t, errors.Join(conn.Close(), tg.Close(), os.RemoveAll(tg.dir)))
	tg.wantNoAlarm(t)
	tg.Broker = nil
}

// dial returns a connection that leaves no socket in TIME_WAIT.
func (tg *target) dial(t *testing.T) *client {
	c := dial(t, tg.Broker)
	must(t, c.Conn.(*net.TCPConn).SetLinger(0))
	return c
}

func (tg *target) shapeNow(c *client) []byte {
	settings := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}}}
	for _, name := range []string{tg.topic.name, "__consumer_offsets", "__transaction_state"} {
		settings.Resources = append(settings.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name})
	}
	var shape []byte
	for _, req := range []kmsg.Request{metadataFor(12), settings, &kmsg.ListPartitionReassignmentsRequest{}} {
		shape = call[kmsg.Response](c, req).AppendTo(shape)
	}
	return shape
}

// run sets a scene for one input, and checks afterwards that the broker is well.
func (tg *target) run(t *testing.T, input func(scene)) {
	const inputsPerBroker = 500
	if tg.Broker == nil {
		var err error
		tg.dir, err = os.MkdirTemp(tg.root, "") //nolint:usetesting // It outlives t.
		must(t, err)
		tg.start(t)
		c := tg.dial(t)
		tg.topic, tg.inputs = newTopic(c, 2), 0
		tg.topic.store(batchOf("a", "b"), batchOf("c"))
		c.awaitCoordinators()
		tg.shape = tg.shapeNow(c)
	}
	defer tg.wantNoAlarm(t)
	c := tg.dial(t)
	tg.topic.client = c
	s := scene{x: newTransactor(tg.topic)}
	s.classic, s.consumer = testGroup{c, t, tg.Broker, "classic" + s.x.txnID}.joiner(), testGroup{c, t, tg.Broker, "consumer" + s.x.txnID}.beater("m", tg.topic)
	must(t, s.classic.Conn.(*net.TCPConn).SetLinger(0))
	s.classic.form(s.classic)
	s.consumer.beat(s.consumer.beatOf())
	s.workers, s.idle = testGroup{c, t, tg.Broker, "workers" + s.x.txnID}, testGroup{c, t, tg.Broker, "idle" + s.x.txnID}
	call[kmsg.Response](c, s.workers.shareBeatOf("m", 0, tg.topic))
	s.x.add(0)
	s.x.produce(s.x.writeOf(oldProduce, 0, "open")) // An earlier input may have fenced this id in the log.

	input(s)

	if tg.inputs++; !bytes.Equal(tg.shapeNow(c), tg.shape) || tg.inputs == inputsPerBroker {
		tg.retire(t)
	}
}

// advertised returns the broker's own table of APIs, so a new one is fuzzed with no more ado.
func advertised(f *testing.F) []kmsg.ApiVersionsResponseApiKey {
	b, err := broker.Start(broker.Config{DataDir: f.TempDir(), Listen: "127.0.0.1:0", Settings: map[string]string{"log.journal.bytes": "1048576"}})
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

// wantSurvived sends a frame of any bytes, which the broker may answer or not, and hangs up.
func wantSurvived(c *client, frame []byte) {
	_, _ = c.Write(framed(frame)) // The broker may close before it has all.
	_ = c.Conn.(*net.TCPConn).CloseWrite()
	must(c.t, c.SetReadDeadline(time.Now().Add(patience)))
	if _, err := io.Copy(io.Discard, c); errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Error("the connection is still open")
	}
}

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
		tg.run(t, func(scene) { wantSurvived(tg.dial(t), frame) })
	})
}
