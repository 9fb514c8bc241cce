//go:build e2e

package differential

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience is how long an answer or an effect may take before it counts as never coming.
const patience = 2 * time.Minute

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("differential"))

// A conn carries one request at a time, in exactly the version that the request names. A client
// library would negotiate versions and repeat requests.
type conn struct {
	t      *testing.T
	addr   string
	socket net.Conn // nil until needed, and after the broker has closed it
	sent   int32
}

func newConn(t *testing.T, addr string) *conn {
	c := &conn{t: t, addr: addr}
	t.Cleanup(c.close)
	return c
}

func (c *conn) close() {
	if c.socket != nil {
		_ = c.socket.Close() // nothing is owed on it
		c.socket = nil
	}
}

func (c *conn) write(req kmsg.Request) {
	c.sent++
	frame := formatter.AppendRequest(nil, req, c.sent)
	if unanswered(req) { // the next answer shows whether the connection outlived it
		frame = append(frame, formatter.AppendRequest(nil, &kmsg.ApiVersionsRequest{}, c.sent)...)
	}
	c.writeFrames(frame)
}

func (c *conn) writeFrames(frames []byte) {
	var err error
	if c.socket == nil {
		c.socket, err = net.Dial("tcp", c.addr)
		check(c.t, err)
	}
	_, err = c.socket.Write(frames)
	check(c.t, err)
}

func unanswered(req kmsg.Request) bool {
	produce, ok := req.(*kmsg.ProduceRequest)
	return ok && produce.Acks == 0
}

// read returns the answer to the request last written, or nil if the broker closed the connection.
func (c *conn) read(req kmsg.Request) kmsg.Response {
	frame, err := c.readFrame()
	if frame == nil {
		return nil
	}
	resp := req.ResponseKind()
	if err == nil && !unanswered(req) {
		err = c.decode(resp, frame)
	}
	if err != nil {
		c.t.Fatalf("%s, answering %s: %v", c.addr, show(req), err)
	}
	return resp
}

// readFrame returns nil if the broker closed the connection.
func (c *conn) readFrame() ([]byte, error) {
	check(c.t, c.socket.SetReadDeadline(time.Now().Add(patience)))
	var size uint32
	err := binary.Read(c.socket, binary.BigEndian, &size)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		c.close()
		return nil, nil
	}
	frame := make([]byte, size)
	if err == nil {
		_, err = io.ReadFull(c.socket, frame)
	}
	return frame, err
}

// exchangeBare sends a message of SASL with no header, as after SaslHandshake v0.
func (c *conn) exchangeBare(message []byte) []byte {
	c.writeFrames(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
	reply, err := c.readFrame()
	check(c.t, err)
	return reply
}

// decode also refuses bytes after an answer's last field, which kmsg passes over.
func (c *conn) decode(resp kmsg.Response, frame []byte) error {
	if id := int32(binary.BigEndian.Uint32(frame)); id != c.sent {
		return fmt.Errorf("the correlation id is %d, not %d", id, c.sent)
	}
	body := frame[4:]
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:] // the header's count of tags
	}
	shorter := kmsg.ResponseForKey(resp.Key())
	if shorter.SetVersion(resp.GetVersion()); shorter.ReadFrom(body[:len(body)-1]) == nil {
		return errors.New("bytes follow the last field")
	}
	return resp.ReadFrom(body)
}

// ask sends a request that must be answered. The answer is not compared.
func ask[Resp kmsg.Response](c *conn, req kmsg.Request) Resp {
	c.write(req)
	resp, ok := c.read(req).(Resp)
	if !ok {
		c.t.Fatalf("%s closed the connection on %s", c.addr, show(req))
	}
	return resp
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	tick := time.NewTicker(2 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(patience); !condition(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
