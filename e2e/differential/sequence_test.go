//go:build e2e

package differential

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// sequenceMark starts the name of everything that a sequence makes.
const sequenceMark = "seq-"

// No sequence reaches these limits.
const (
	timeoutMs = 60_000  // of a request
	longMs    = 600_000 // of a session, a rebalance or a transaction
	noLimit   = 1 << 20 // bytes
)

// A sequence is one run of a scenario. It is used by one goroutine.
type sequence struct {
	*rand.Rand
	seed        uint64
	t           *testing.T
	rig         *rig
	kafka, weir *conn
	comparer    comparer
	// differ is told of an exchange with differences that no rule allows.
	differ func(req kmsg.Request, found []difference)

	decks   map[int16][]int16 // the versions of each API that are yet to be dealt in this round
	topics  []*topic          // deleted ones too
	fences  int
	markers bool // its logs may have transaction markers, which carry the brokers' times
	unheld  bool // the request under way acknowledges a record that its worker does not hold
}

func newSequence(t *testing.T, r *rig, name string, seed uint64) *sequence {
	port := func(addr string) any { return int32(netip.MustParseAddrPort(addr).Port()) }
	ports := map[any]any{port(r.kafkaAddr): port(r.weirAddr)}
	if r.kafkaSASL != "" {
		ports[port(r.kafkaSASL)] = port(r.weirSASL)
	}
	return &sequence{
		Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed, t: t, rig: r, kafka: newConn(t, r.kafkaAddr), weir: newConn(t, r.weirAddr),
		comparer: comparer{prefix: fmt.Sprintf("%s%s-%d-", sequenceMark, name, seed), ids: newIDMap(), ports: ports},
		differ: func(req kmsg.Request, found []difference) { // the brokers' states may have parted, so the rest would be noise
			t.Fatalf("the answers to %s differ:\n%s", show(req), lines(found))
		},
		decks: map[int16][]int16{},
	}
}

// name returns a name that no other sequence uses.
func (s *sequence) name(suffix string) string { return s.comparer.prefix + suffix }

// oneIn is true once in n times.
func (s *sequence) oneIn(n int) bool { return s.IntN(n) == 0 }

func pick[T any](s *sequence, choices ...T) T { return choices[s.IntN(len(choices))] }

// mostly returns the sensible value seven times in eight, and otherwise an awkward one.
func mostly[T any](s *sequence, sensible T, awkward ...T) T {
	if s.oneIn(8) {
		return pick(s, awkward...)
	}
	return sensible
}

// some returns from one to limit values.
func some[T any](s *sequence, limit int, next func() T) []T {
	values := make([]T, 1+s.IntN(limit))
	for i := range values {
		values[i] = next()
	}
	return values
}

// run takes n steps, each chosen at random. List a step twice to have it twice as often.
func (s *sequence) run(n int, steps ...func()) {
	for range n {
		pick(s, steps...)()
	}
}

// deal returns a request with default fields. Each of the API's versions comes once before any comes again.
func deal[T any, Req interface {
	*T
	kmsg.Request
	Default()
}](s *sequence) Req {
	req := Req(new(T))
	req.Default()
	deck := s.decks[req.Key()]
	if len(deck) == 0 {
		if deck = slices.Clone(s.rig.versions[req.Key()]); len(deck) == 0 {
			s.t.Fatalf("the brokers have no version of %s in common", kmsg.NameForKey(req.Key()))
		}
		s.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	}
	req.SetVersion(deck[0])
	s.decks[req.Key()] = deck[1:]
	return req
}

// send compares the answers to a request, and returns Kafka's. That is empty if Kafka gave none.
func send[Resp kmsg.Response](s *sequence, req kmsg.Request) Resp {
	return s.begin(req, s.kafka, s.weir)().(Resp)
}

// probe is send for a request whose answer the scenario does not need.
func (s *sequence) probe(req kmsg.Request) { send[kmsg.Response](s, req) }

// require is send for a request that sets a scene. Two brokers that both refused it would agree, and prove nothing.
func (s *sequence) require(req kmsg.Request) kmsg.Response {
	resp := send[kmsg.Response](s, req)
	if s.kafka.socket == nil || !succeeded(resp) {
		s.t.Fatalf("%s got %s", show(req), show(resp))
	}
	return resp
}

// start sends a request whose answer waits for later ones. The function that it returns is the rest of send.
func start[Resp kmsg.Response](s *sequence, req kmsg.Request) func() Resp {
	finish := s.begin(req, newConn(s.t, s.kafka.addr), newConn(s.t, s.weir.addr))
	return func() Resp { return finish().(Resp) }
}

// A caller is a client within a sequence that has connections of its own.
type caller struct {
	*sequence
	toKafka, toWeir *conn
}

func (s *sequence) newCaller(kafkaAddr, weirAddr string) caller {
	return caller{s, newConn(s.t, kafkaAddr), newConn(s.t, weirAddr)}
}

// call is send for a caller.
func (c caller) call(req kmsg.Request) kmsg.Response { return c.begin(req, c.toKafka, c.toWeir)() }

func (s *sequence) begin(req kmsg.Request, kafka, weir *conn) (finish func() kmsg.Response) {
	req, forWeir := s.onWire(req), s.onWire(req)
	s.comparer.ids.translate(forWeir)
	kafka.write(req)
	weir.write(forWeir)
	return func() kmsg.Response {
		x := exchange{s, req, afterAbort(kafka, req, kafka.read(req)), afterAbort(weir, forWeir, weir.read(req))}
		s.judge(x)
		if x.kafka == nil { // so it has done nothing that needs a wait
			return req.ResponseKind()
		}
		s.settle(req)
		return x.kafka
	}
}

func (s *sequence) judge(x exchange) {
	s.t.Logf("%.600s\n=> %.600s", show(x.req), show(x.kafka))
	found := s.comparer.compare(x.req.Key(), x.kafka, x.weir)
	if found = s.rig.tally.judge(x, found); len(found) > 0 {
		s.differ(x.req, found)
	}
}

// onWire returns a copy of a request with only what its version carries. So scenarios can set the
// fields of all versions.
func (s *sequence) onWire(req kmsg.Request) kmsg.Request {
	out := kmsg.RequestForKey(req.Key())
	out.SetVersion(req.GetVersion())
	check(s.t, out.ReadFrom(req.AppendTo(nil)))
	return out
}
