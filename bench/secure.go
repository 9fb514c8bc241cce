package bench

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

const (
	tlsHeaderBytes = 5        // of a record, ending in its length
	tlsRecordBytes = 16 << 10 // the most that one carries
	// underlayBytes takes a pipeline of 16 KiB batches in one call.
	underlayBytes = 128 << 10
)

// newClient returns a franz-go client of the load's brokers.
func (l *Load) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	opts = append(opts, kgo.SeedBrokers(l.Brokers...))
	if l.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(l.TLS))
	}
	if l.SASL != nil {
		opts = append(opts, kgo.SASL(l.SASL))
	}
	return kgo.NewClient(opts...)
}

// dial opens a connection with the load's TLS and login, which closes when ctx ends.
func (l *Load) dial(ctx context.Context, addr string) (*conn, error) {
	c, err := dial(ctx, addr)
	if err == nil && l.TLS != nil {
		err = c.startTLS(ctx, addr, l.TLS)
	}
	if err == nil && l.SASL != nil {
		err = c.logIn(ctx, addr, l.SASL)
	}
	return c, err
}

func (c *conn) startTLS(ctx context.Context, addr string, config *tls.Config) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if config = config.Clone(); config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr) // it has been dialled
	}
	config.DynamicRecordSizingDisabled = true
	under := &underlay{Conn: c.socket, in: bufio.NewReaderSize(c.socket, underlayBytes)}
	secured := tls.Client(under, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("TLS with %s: %w", addr, err)
	}
	under.out = bufio.NewWriterSize(c.socket, underlayBytes)
	c.reader, c.sealer = bufio.NewReader(secured), &sealer{bufio.NewWriterSize(secured, tlsRecordBytes), under}
	return nil
}

// A sealer sends buffers in full records, and those in few system calls. By itself, crypto/tls makes a
// record of each buffer, and a call of each record.
type sealer struct {
	plain *bufio.Writer
	under *underlay
}

func (s *sealer) send(buffers *net.Buffers) error {
	_, _ = buffers.WriteTo(s.plain) // Flush has the error
	if err := s.plain.Flush(); err != nil {
		return err
	}
	s.under.mu.Lock()
	defer s.under.mu.Unlock()
	return s.under.out.Flush()
}

// An underlay buffers the socket below crypto/tls.
type underlay struct {
	net.Conn
	in   *bufio.Reader
	left int // of the record that is being read

	mu  sync.Mutex    // the reading side writes too, to answer a change of keys
	out *bufio.Writer // nil during the handshake
}

// Read stops at a record's end, so that further answers wait where answerWaiting sees them. A broker that
// seals each answer by itself would otherwise get each request in a write of its own.
func (u *underlay) Read(p []byte) (int, error) {
	if u.left == 0 {
		header, err := u.in.Peek(tlsHeaderBytes)
		if err != nil {
			return 0, err
		}
		u.left = tlsHeaderBytes + int(binary.BigEndian.Uint16(header[tlsHeaderBytes-2:]))
	}
	n, err := u.in.Read(p[:min(len(p), u.left)])
	u.left -= n
	return n, err
}

func (u *underlay) Write(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.out == nil {
		return u.Conn.Write(p)
	}
	return u.out.Write(p)
}

// logIn authenticates once: a run must be shorter than the broker's connections.max.reauth.ms.
func (c *conn) logIn(ctx context.Context, addr string, mechanism sasl.Mechanism) error {
	if err := c.exchangeSASL(ctx, addr, mechanism); err != nil {
		return fmt.Errorf("log in to %s with %s: %w", addr, mechanism.Name(), err)
	}
	c.sent, c.answered = 0, 0 // a producer tells its requests apart by these counts
	return nil
}

func (c *conn) exchangeSASL(ctx context.Context, addr string, mechanism sasl.Mechanism) error {
	offer, err := call[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()})
	if err := errors.Join(err, kerr.ErrorForCode(offer.ErrorCode)); err != nil {
		return err
	}
	session, message, err := mechanism.Authenticate(ctx, addr)
	for done := false; err == nil && (!done || len(message) > 0); {
		var answer *kmsg.SASLAuthenticateResponse
		answer, err = call[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: message})
		if err = errors.Join(err, kerr.ErrorForCode(answer.ErrorCode)); err != nil || done {
			break
		}
		done, message, err = session.Challenge(slices.Clone(answer.SASLAuthBytes))
	}
	return err
}
