package meta

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// The pause before an attempt to connect doubles from the first bound to the second.
const (
	minRedialPause = 10 * time.Millisecond
	maxRedialPause = 250 * time.Millisecond
)

// zkDialer is the library's host provider and dialer. The library's own resolve names only once,
// pause for a second, and wait many session timeouts for a server that accepts and says nothing.
type zkDialer struct {
	closing context.Context
	timeout time.Duration
	watched func(event) bool
	secure  func() *tls.Config // nil without TLS

	parked   chan struct{} // closed when the library, after closing, has come to wait in Next
	released chan struct{} // closed to let it go on
	onParked func()
	release  func()

	// Only the library's connecting goroutine uses these.
	hosts     []string
	attempts  int
	pause     time.Duration
	handshake *time.Timer
	newest    uint64 // the highest transaction id that any session has seen

	mu     sync.Mutex
	socket *zkSocket
	cause  error // why the last attempt or connection failed
}

func newZKDialer(closing context.Context, timeout time.Duration, watched func(event) bool) *zkDialer {
	d := &zkDialer{
		closing: closing, timeout: timeout, watched: watched, pause: minRedialPause,
		parked: make(chan struct{}), released: make(chan struct{}), cause: errors.New("no answer"),
	}
	d.onParked = sync.OnceFunc(func() { close(d.parked) })
	d.release = sync.OnceFunc(func() { close(d.released) })
	return d
}

func (d *zkDialer) Init(hosts []string) error { d.hosts = hosts; return nil }
func (d *zkDialer) Len() int                  { return len(d.hosts) }
func (d *zkDialer) Connected()                { d.pause = minRedialPause }

// Next picks the hosts in turn. The library notices that it is closed only if last is true.
func (d *zkDialer) Next() (host string, last bool) {
	d.hangUp() // the library leaks the connection on which it learns of an expiry
	if d.attempts > 0 {
		select {
		case <-time.After(d.pause/2 + rand.N(d.pause/2)):
		case <-d.closing.Done():
		}
		d.pause = min(2*d.pause, maxRedialPause)
	}
	if last = d.closing.Err() != nil; last {
		d.onParked()
		<-d.released
	}
	d.attempts++
	return d.hosts[d.attempts%len(d.hosts)], last
}

// dial connects to one address of a host, another in each round. Every host gets its share of the
// session timeout to answer in, but no less than a second.
func (d *zkDialer) dial(network, server string, _ time.Duration) (_ net.Conn, err error) {
	defer func() { d.fail(err) }()
	deadline := time.Now().Add(max(d.timeout/time.Duration(2*len(d.hosts)), time.Second))
	ctx, cancel := context.WithDeadline(d.closing, deadline)
	defer cancel()
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	round := (d.attempts - 1) / len(d.hosts)
	dial := new(net.Dialer).DialContext
	if d.secure != nil {
		config := d.secure()
		config.ServerName = host
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	conn, err := dial(ctx, network, net.JoinHostPort(ips[round%len(ips)], port))
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.closing.Err(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	d.socket = &zkSocket{Conn: conn, dialer: d, in: bufio.NewReader(conn)}
	d.handshake = time.AfterFunc(time.Until(deadline), func() { _ = conn.Close() })
	return d.socket, nil
}

// established ends the time limit of the handshake, and returns the session timeout agreed in it.
func (d *zkDialer) established() time.Duration {
	d.handshake.Stop()
	return d.socket.granted
}

func (d *zkDialer) fail(err error) {
	if err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.cause = err
	}
}

func (d *zkDialer) lastError() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.cause.Error()
}

func (d *zkDialer) hangUp() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.socket != nil {
		d.handshake.Stop()
		_ = d.socket.Close() // it may be closed already
	}
}

// park ends the attempt that is under way, and returns once the library waits in Next.
func (d *zkDialer) park() {
	d.hangUp()
	<-d.parked
}

func (d *zkDialer) giveUp() {
	d.hangUp()
	d.release()
}

// zkSocket reaches the three fields of the protocol that the library keeps to itself. It relies on
// each packet being one Write:
//
//	handshake  length(4) protocol(4) newest transaction seen(8) ...
//	its reply  length(4) protocol(4) session timeout in ms(4) ...
//	a read     length(4) request id(4) opcode(4) path length(4) path watch(1)
type zkSocket struct {
	net.Conn
	dialer           *zkDialer
	in               *bufio.Reader
	greeted, replied bool
	granted          time.Duration
}

const (
	zkOpExists        = 3
	zkOpChildren      = 12
	maxHandshakeBytes = 64
)

func (s *zkSocket) Write(packet []byte) (int, error) {
	if !s.greeted {
		// A server turns away a client that has seen more than it has. The library forgets what it
		// has seen when a session expires.
		s.greeted, packet = true, bytes.Clone(packet)
		s.dialer.newest = max(s.dialer.newest, binary.BigEndian.Uint64(packet[8:]))
		binary.BigEndian.PutUint64(packet[8:], s.dialer.newest)
	} else if op := binary.BigEndian.Uint32(packet[8:]); op == zkOpExists || op == zkOpChildren {
		// zkWatches says why the library is not asked to set the flag.
		if flag := len(packet) - 1; s.dialer.watched(event{path: string(packet[16:flag]), children: op == zkOpChildren}) {
			packet = append(packet[:flag:flag], 1)
		}
	}
	return s.Conn.Write(packet)
}

func (s *zkSocket) Read(p []byte) (n int, err error) {
	defer func() { s.dialer.fail(err) }()
	if !s.replied {
		if err := s.checkHandshake(); err != nil {
			return 0, err
		}
		s.replied = true
	}
	return s.in.Read(p)
}

// checkHandshake keeps the library from allocating whatever another kind of server seems to announce.
func (s *zkSocket) checkHandshake() error {
	head, err := s.in.Peek(12)
	switch {
	case errors.Is(err, net.ErrClosed):
		return fmt.Errorf("%s accepted the connection but did not answer", s.RemoteAddr())
	case err != nil:
		return fmt.Errorf("%s hung up: it is not ZooKeeper, has no quorum, is at maxClientCnxns or has lost data", s.RemoteAddr())
	case binary.BigEndian.Uint32(head) > maxHandshakeBytes || binary.BigEndian.Uint32(head[4:]) != 0:
		return fmt.Errorf("%s does not speak ZooKeeper's protocol", s.RemoteAddr())
	}
	s.granted = time.Duration(binary.BigEndian.Uint32(head[8:])) * time.Millisecond
	return nil
}
