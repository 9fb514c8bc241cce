package zktest

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
)

// Proxy stands between ZooKeeper clients and a server. It is safe for concurrent use.
type Proxy struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup

	mu        sync.Mutex
	changed   *sync.Cond
	conns     map[net.Conn]bool
	stalled   struct{ requests, replies bool }
	refusing  bool
	dropReply bool
}

// NewProxy listens on a free loopback port, and forwards to the server at target.
func NewProxy(target string) (*Proxy, error) { return NewProxyOn("127.0.0.1", target) }

// NewProxyOn is NewProxy on another of this machine's addresses.
func NewProxyOn(host, target string) (*Proxy, error) {
	l, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: l, target: target, conns: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	return p, nil
}

// Addr returns the HOST:PORT for clients.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes the present connections. New ones are served as before.
func (p *Proxy) Cut() { p.change(p.cut) }

// Refuse closes the present connections, and every new one until Heal.
func (p *Proxy) Refuse() { p.change(func() { p.refusing = true; p.cut() }) }

// Stall holds back all traffic until Heal, and leaves the connections open.
func (p *Proxy) Stall() { p.change(func() { p.stalled.requests, p.stalled.replies = true, true }) }

// StallRequests is Stall for what clients send.
func (p *Proxy) StallRequests() { p.change(func() { p.stalled.requests = true }) }

// StallReplies is Stall for what the server sends.
func (p *Proxy) StallReplies() { p.change(func() { p.stalled.replies = true }) }

// DropReply closes the connection in place of the next reply to a request, which the server has thus
// carried out. Handshakes, pings and watch events pass.
func (p *Proxy) DropReply() { p.change(func() { p.dropReply = true }) }

// Heal undoes Refuse and the stalls.
func (p *Proxy) Heal() {
	p.change(func() { p.refusing, p.stalled.requests, p.stalled.replies = false, false, false })
}

// Close ends the proxy and its connections.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.Refuse()
	p.running.Wait()
	return err
}

func (p *Proxy) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.changed.Broadcast()
}

func (p *Proxy) cut() {
	for conn := range p.conns {
		p.drop(conn)
	}
}

func (p *Proxy) drop(conn net.Conn) {
	delete(p.conns, conn)
	_ = conn.Close() // it may be closed already
}

// track makes a connection subject to Cut, or closes it if the proxy is refusing.
func (p *Proxy) track(conn net.Conn) (ok bool) {
	p.change(func() {
		p.conns[conn] = true
		if ok = !p.refusing; !ok {
			p.drop(conn)
		}
	})
	return ok
}

func (p *Proxy) serve(client net.Conn) {
	defer p.change(func() { p.drop(client) })
	if !p.track(client) {
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil || !p.track(server) {
		return
	}
	p.running.Go(func() { p.forward(server, client, false) })
	p.forward(client, server, true)
}

// forward passes on whole packets: a length, and after the handshake a request id, which is negative
// in pings and events.
func (p *Proxy) forward(to, from net.Conn, replies bool) {
	defer p.change(func() { p.drop(to); p.drop(from) })
	var packet bytes.Buffer
	for handshake := true; ; handshake = false {
		packet.Reset()
		_, err := io.CopyN(&packet, from, 4)
		if err == nil {
			_, err = io.CopyN(&packet, from, int64(binary.BigEndian.Uint32(packet.Bytes())))
		}
		isReply := err == nil && replies && !handshake && int32(binary.BigEndian.Uint32(packet.Bytes()[4:])) > 0
		if !p.admit(from, replies, isReply) || err != nil {
			return
		}
		if _, err := packet.WriteTo(to); err != nil {
			return
		}
	}
}

// admit waits out a stall, and reports whether a packet may pass.
func (p *Proxy) admit(from net.Conn, fromServer, isReply bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for (fromServer && p.stalled.replies || !fromServer && p.stalled.requests) && p.conns[from] {
		p.changed.Wait()
	}
	if isReply && p.dropReply {
		p.dropReply = false
		return false
	}
	return p.conns[from]
}
