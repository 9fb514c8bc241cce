package broker_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
)

// A client speaks the protocol by hand, at exactly the versions that it is given.
type client struct {
	t testing.TB
	net.Conn
	sent, received int32
}

func dial(t testing.TB, b *broker.Broker) *client {
	t.Helper()
	return dialAddr(t, b.Addr())
}

func dialAddr(t testing.TB, addr string) *client {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &client{t: t, Conn: conn}
}

// send writes the requests in one piece.
func (c *client) send(requests ...kmsg.Request) {
	c.t.Helper()
	var data []byte
	for _, req := range requests {
		c.sent++
		data = append(data, kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, c.sent)...)
	}
	if _, err := c.Write(data); err != nil {
		c.t.Fatal(err)
	}
}

// frame reads the next reply, without its length.
func (c *client) frame() ([]byte, error) {
	var size int32
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c, frame)
	return frame, err
}

// receive reads the next reply as the answer to req. Replies must come in order.
func receive[Resp kmsg.Response](c *client, req kmsg.Request) Resp {
	c.t.Helper()
	frame, err := c.frame()
	if err != nil {
		c.t.Fatalf("no answer to %s: %v", kmsg.NameForKey(req.Key()), err)
	}
	return answerIn[Resp](c, req, frame)
}

func answerIn[Resp kmsg.Response](c *client, req kmsg.Request, frame []byte) Resp {
	c.t.Helper()
	id, body := int32(binary.BigEndian.Uint32(frame)), frame[4:]
	if id <= c.received {
		c.t.Fatalf("answer %d came after answer %d", id, c.received)
	}
	c.received = id
	resp := req.ResponseKind()
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	if err := resp.ReadFrom(body); err != nil {
		c.t.Fatal(err)
	}
	return resp.(Resp)
}

func call[Resp kmsg.Response](c *client, req kmsg.Request) Resp {
	c.t.Helper()
	c.send(req)
	return receive[Resp](c, req)
}

// deliver sends a fetch of either kind, and returns when the broker has it. A fetch is taken in the turn that
// answers the request before it.
func (c *client) deliver(req kmsg.Request) {
	c.t.Helper()
	before := &kmsg.ApiVersionsRequest{}
	c.send(before, req)
	receive[*kmsg.ApiVersionsResponse](c, before)
}

// try is call for a connection that the broker may close.
func try[Resp kmsg.Response](c *client, req kmsg.Request) (none Resp, _ error) {
	c.sent++
	frame, err := c.exchange(new(kmsg.RequestFormatter).AppendRequest(nil, req, c.sent))
	if err != nil {
		return none, err
	}
	return answerIn[Resp](c, req, frame), nil
}

func (c *client) exchange(data []byte) ([]byte, error) {
	if _, err := c.Write(data); err != nil {
		return nil, err
	}
	return c.frame()
}

func framed(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// wantDone sends a request whose answer must have codes, and no error among them.
func (c *client) wantDone(req kmsg.Request) {
	c.t.Helper()
	wantEqual(c.t, kmsg.NameForKey(req.Key()), outcomesOf(call[kmsg.Response](c, req)), "OK")
}

// outcomesOf lists the distinct errors anywhere in a response. It is "OK" if every code is 0, and "" if there is no code.
func outcomesOf(resp kmsg.Response) string {
	var errs []string
	var outcome string
	var visit func(v reflect.Value)
	visit = func(v reflect.Value) {
		switch {
		case v.Kind() == reflect.Slice:
			for i := range v.Len() {
				visit(v.Index(i))
			}
		case v.Kind() == reflect.Struct:
			if code := v.FieldByName("ErrorCode"); code.IsValid() {
				if outcome = "OK"; code.Int() != 0 {
					errs = append(errs, kerr.TypedErrorForCode(int16(code.Int())).Message)
				}
			}
			for i := range v.NumField() {
				visit(v.Field(i))
			}
		}
	}
	if visit(reflect.ValueOf(resp).Elem()); errs == nil {
		return outcome
	}
	slices.Sort(errs)
	return strings.Join(slices.Compact(errs), " ")
}

// hangUp looks to the broker like a client's death, but lets the test read what it answers.
func (c *client) hangUp() {
	c.t.Helper()
	must(c.t, c.Conn.(*net.TCPConn).CloseWrite())
}

func (c *client) wantClosed() {
	c.t.Helper()
	if frame, err := c.frame(); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		c.t.Errorf("got % x and %v, want the connection closed", frame, err)
	}
}

// wantTurnedAway sends a request that must end the connection.
func (c *client) wantTurnedAway(req kmsg.Request) {
	c.t.Helper()
	if _, err := try[kmsg.Response](c, req); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Errorf("%s v%d got %v, want the connection closed", kmsg.NameForKey(req.Key()), req.GetVersion(), err)
	}
}

// peerFrame is a request of one broker to another.
func peerFrame(key int16, body []byte) []byte {
	return framed(slices.Concat(binary.BigEndian.AppendUint16(nil, uint16(key)), make([]byte, 8), body))
}
