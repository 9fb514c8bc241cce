//go:build e2e

package differential

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// sequenceMark starts the name of everything that a sequence makes.
const sequenceMark = "seq-"

// A sequence is one run of a scenario. It is used by one goroutine.
type sequence struct {
	*rand.Rand
	seed        uint64
	t           *testing.T
	bench       *bench
	kafka, weir *conn
	comparer    comparer
	// differ is told of an exchange with differences that no rule allows.
	differ func(req kmsg.Request, found []difference)

	decks   map[int16][]int16 // the versions of each API that are yet to be dealt in this round
	topics  []*topic          // deleted ones too
	fences  int
	markers bool // its logs may have transaction markers, which carry the brokers' times
}

func newSequence(t *testing.T, b *bench, name string, seed uint64) *sequence {
	port := func(addr string) any { return int32(netip.MustParseAddrPort(addr).Port()) }
	ports := map[any]any{port(b.kafkaAddr): port(b.weirAddr)}
	if b.kafkaSASL != "" {
		ports[port(b.kafkaSASL)] = port(b.weirSASL)
	}
	return &sequence{
		Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed, t: t, bench: b, kafka: newConn(t, b.kafkaAddr), weir: newConn(t, b.weirAddr),
		comparer: comparer{prefix: fmt.Sprintf("%s%s-%d-", sequenceMark, name, seed), ids: newIDMap(), ports: ports},
		differ: func(req kmsg.Request, found []difference) { // the brokers' states may have parted, so the rest would be noise
			t.Fatalf("the answers to %s differ:\n%s", show(req), lines(found))
		},
		decks: map[int16][]int16{},
	}
}

func lines(found []difference) string {
	var text strings.Builder
	for _, d := range found {
		fmt.Fprintln(&text, d)
	}
	return text.String()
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
		if deck = slices.Clone(s.bench.versions[req.Key()]); len(deck) == 0 {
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

// start sends a request whose answer waits for later ones. The function that it returns is the rest of send.
func start[Resp kmsg.Response](s *sequence, req kmsg.Request) func() Resp {
	finish := s.begin(req, newConn(s.t, s.kafka.addr), newConn(s.t, s.weir.addr))
	return func() Resp { return finish().(Resp) }
}

func (s *sequence) begin(req kmsg.Request, kafka, weir *conn) (finish func() kmsg.Response) {
	req, forWeir := s.onWire(req), s.onWire(req)
	s.comparer.ids.translate(forWeir)
	kafka.write(req)
	weir.write(forWeir)
	return func() kmsg.Response {
		x := exchange{s, req, afterAbort(kafka, req, kafka.read(req)), afterAbort(weir, forWeir, weir.read(req))}
		s.judge(x)
		if x.kafka != nil { // or it has done nothing that needs a wait
			s.settle(req)
		}
		if x.kafka == nil {
			return req.ResponseKind()
		}
		return x.kafka
	}
}

func (s *sequence) judge(x exchange) {
	s.t.Logf("%.600s\n=> %.600s", show(x.req), show(x.kafka))
	found := s.comparer.compare(x.req.Key(), x.kafka, x.weir)
	if found = s.bench.tally.judge(x, found); len(found) > 0 {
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

// succeeded says that an answer has no error code anywhere.
func succeeded(resp any) bool {
	ok := resp != nil
	walk("", reflect.ValueOf(resp), func(field string, v reflect.Value) { ok = ok && (field != "ErrorCode" || v.IsZero()) })
	return ok
}
