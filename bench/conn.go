package bench

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// The first versions that carry zstd, which every broker since Kafka 2.1 serves.
	produceVersion = 7
	fetchVersion   = 10

	inFlight         = 5 // requests on one connection, as in Kafka's producer
	maxResponseBytes = 2 * maxRequestBytes
	answerTimeout    = time.Minute

	headBytes = 12 // a request's length, key, version and correlation id
)

// request is an encoded request, length prefix included.
type request []byte

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("weir-bench"))

// conn pipelines requests. Its writing and its reading side may each have a goroutine.
type conn struct {
	socket net.Conn
	sealer *sealer // nil without TLS

	sent    int32
	heads   [inFlight][headBytes]byte
	vectors [2 * inFlight][]byte
	queued  net.Buffers

	answered int32
	reader   *bufio.Reader
	frame    []byte
}

// dial opens a plaintext connection that closes when ctx ends.
func dial(ctx context.Context, addr string) (*conn, error) {
	socket, err := (&net.Dialer{Timeout: answerTimeout}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return &conn{socket: socket, reader: bufio.NewReader(socket)}, nil
}

// queue adds r, under the next correlation id, to the next flush. r itself is not changed.
func (c *conn) queue(r request) {
	n := len(c.queued)
	head := c.heads[n/2][:]
	copy(head, r)
	binary.BigEndian.PutUint32(head[headBytes-4:], uint32(c.sent))
	c.sent++
	c.queued = append(c.vectors[:n], head, r[headBytes:])
}

// flush sends what is queued in one vectored write.
func (c *conn) flush() error {
	if err := c.socket.SetWriteDeadline(time.Now().Add(answerTimeout)); err != nil {
		return err
	}
	if c.sealer != nil {
		return c.sealer.send(&c.queued)
	}
	_, err := c.queued.WriteTo(c.socket)
	return err
}

// receive reads the next answer into resp, whose fields are valid until the next call.
func (c *conn) receive(resp kmsg.UnsafeReadFrom) error {
	if !c.answerWaiting() {
		if err := c.socket.SetReadDeadline(time.Now().Add(answerTimeout)); err != nil {
			return err
		}
	}
	if err := c.read(4); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(c.frame)
	if size < 4 || size > maxResponseBytes {
		return fmt.Errorf("%v sent an answer of %d bytes", c.socket.RemoteAddr(), size)
	}
	if err := c.read(int(size)); err != nil {
		return err
	}
	if id := int32(binary.BigEndian.Uint32(c.frame)); id != c.answered {
		return fmt.Errorf("%v answered request %d in place of %d", c.socket.RemoteAddr(), id, c.answered)
	}
	c.answered++
	return resp.UnsafeReadFrom(c.frame[4:])
}

func (c *conn) read(n int) error {
	c.frame = slices.Grow(c.frame[:0], n)[:n]
	if _, err := io.ReadFull(c.reader, c.frame); err != nil {
		return fmt.Errorf("read from %v: %w", c.socket.RemoteAddr(), err)
	}
	return nil
}

// answerWaiting says whether the next answer has begun to arrive.
func (c *conn) answerWaiting() bool {
	return c.reader.Buffered() > 0 || c.sealer != nil && c.sealer.under.in.Buffered() > 0
}
