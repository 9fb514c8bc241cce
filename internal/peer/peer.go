// Package peer carries the messages that brokers send each other.
//
// They use the port and the framing of Kafka's protocol, under API keys that Kafka does not
// have and that are not advertised. A request has a version, and a reply starts with an error
// code, so that a broker can refuse a version that it does not know.
package peer

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The API keys.
const (
	// Control is a request to the controller or from it, in JSON.
	Control int16 = 10000
	// Replicate is a follower's stream of reports and requests for records.
	Replicate int16 = 10001
	// Prove comes first on a connection to a broker that has security on.
	Prove int16 = 10002
	// Monitor asks how a broker is doing, in JSON.
	Monitor int16 = 10003
	// Share carries the state and the dead letters of share groups, in JSON.
	Share int16 = 10004
)

// Version is the newest version of these APIs, and the one that is sent.
const Version int16 = 0

// ReplyHeaderBytes is the length, the correlation id and the error code that start a reply.
const ReplyHeaderBytes = 10

// AppendReplyHeader starts a reply whose body has the given size.
func AppendReplyHeader(dst []byte, correlationID int32, errorCode int16, bodyBytes int) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(ReplyHeaderBytes-4+bodyBytes))
	dst = binary.BigEndian.AppendUint32(dst, uint32(correlationID))
	return binary.BigEndian.AppendUint16(dst, uint16(errorCode))
}

// A Conn is a connection to another broker. One goroutine may send while another receives.
type Conn struct {
	// Patience, if set while the connection is not in use, bounds each request's sending and each silence in a
	// reply. It does not bound a whole reply, which a slow link may take any time to carry.
	Patience time.Duration

	conn   net.Conn
	reader *bufio.Reader
	reply  bytes.Buffer
	stop   func() bool
}

// Dial connects to a broker. The end of ctx closes the connection.
func Dial(ctx context.Context, to Endpoint) (*Conn, error) {
	conn, err := to.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conn{conn: conn}
	c.reader = bufio.NewReader(patientReader{c})
	c.stop = context.AfterFunc(ctx, func() { _ = conn.Close() })
	return c, nil
}

// Exchange sends a request in JSON, and decodes the reply into answer.
func (c *Conn) Exchange(key int16, question, answer any) error {
	body, err := json.Marshal(question)
	if err == nil {
		body, err = c.call(key, body)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, answer)
}

func (c *Conn) deadline() time.Time {
	if c.Patience == 0 {
		return time.Time{}
	}
	return time.Now().Add(c.Patience)
}

type patientReader struct{ *Conn }

func (r patientReader) Read(p []byte) (int, error) {
	if err := r.conn.SetReadDeadline(r.deadline()); err != nil {
		return 0, err
	}
	return r.conn.Read(p)
}

// Call sends one request on a connection that its caller manages, and returns the body of the reply.
func Call(conn net.Conn, key int16, body []byte) ([]byte, error) {
	c := &Conn{conn: conn, reader: bufio.NewReaderSize(conn, 512)}
	return c.call(key, body)
}

func (c *Conn) call(key int16, body []byte) ([]byte, error) {
	if err := c.Send(key, body); err != nil {
		return nil, err
	}
	return c.Receive()
}

// Close closes the connection. It may be called more than once, and from any goroutine.
func (c *Conn) Close() error {
	c.stop()
	return c.conn.Close()
}

// Send sends a request.
func (c *Conn) Send(key int16, body []byte) error {
	const headerBytes = 10 // key, version, correlation id, and an empty client id
	header := make([]byte, 4+headerBytes)
	binary.BigEndian.PutUint32(header, uint32(headerBytes+len(body)))
	binary.BigEndian.PutUint16(header[4:], uint16(key))
	binary.BigEndian.PutUint16(header[6:], uint16(Version))
	if err := c.conn.SetWriteDeadline(c.deadline()); err != nil {
		return err
	}
	_, err := (&net.Buffers{header, body}).WriteTo(c.conn)
	return err
}

// Receive returns the body of the next reply, which is valid until the next call.
func (c *Conn) Receive() ([]byte, error) {
	var header [ReplyHeaderBytes]byte
	if _, err := io.ReadFull(c.reader, header[:]); err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(int16(binary.BigEndian.Uint16(header[8:]))); err != nil {
		return nil, fmt.Errorf("the broker at %s refused the request: %w", c.conn.RemoteAddr(), err)
	}
	size := int64(binary.BigEndian.Uint32(header[:])) - (ReplyHeaderBytes - 4)
	if size < 0 {
		return nil, fmt.Errorf("the broker at %s sent a reply that is shorter than its header", c.conn.RemoteAddr())
	}
	// The buffer grows with what arrives, not with what the header claims.
	c.reply.Reset()
	_, err := io.CopyN(&c.reply, c.reader, size)
	return c.reply.Bytes(), err
}
