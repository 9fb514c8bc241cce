package peer

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"
)

// Two brokers prove to each other that they know the cluster's secret, in two Prove requests. The first
// exchanges nonces, and the second HMACs of them, the dialer's first. Under TLS each HMAC also covers a key that
// only the two ends of that connection have. So nobody can stand between them, whatever certificate is shown.
const (
	nonceBytes       = 32
	handshakeTimeout = 5 * time.Second
)

// Protocol is what a broker asks for by ALPN. It is then spared a client's certificate, and gets nothing without a proof.
const Protocol = "weir-peer"

// ErrImpostor says that the other end does not know the secret.
var ErrImpostor = errors.New("it has not proved that it is a broker of this cluster")

// Keys are what a broker proves itself with.
type Keys struct {
	Secret func() string // empty while the cluster has none
}

// An Endpoint is where a broker listens for the others, and what it asks of them.
type Endpoint struct {
	Addr string
	TLS  bool
	// Proof says that the broker wants one, and gives one. TLS needs it.
	Proof bool
	Keys  *Keys // the dialer's
}

// Connect returns a connection that is past the handshakes. ctx has no effect once it has returned.
func (e Endpoint) Connect(ctx context.Context) (net.Conn, error) {
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", e.Addr)
	if err != nil || !e.Proof {
		return raw, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn, err := e.handshake(raw)
	if !stop() || err != nil {
		_ = raw.Close() // it may be closed already
		return nil, fmt.Errorf("the handshake with the broker at %s failed: %w", e.Addr, errors.Join(err, ctx.Err()))
	}
	return conn, nil
}

func (e Endpoint) handshake(conn net.Conn) (net.Conn, error) {
	var state *tls.ConnectionState
	if e.TLS {
		secured := tls.Client(conn, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{Protocol}}) // the proof stands in for the check
		if err := secured.Handshake(); err != nil {
			return nil, err
		}
		conn, state = secured, new(secured.ConnectionState())
	}
	// A stranger's replies get no more memory than a broker's need.
	c, ours := &Conn{conn: conn, reader: bufio.NewReader(io.LimitReader(conn, 2*(ReplyHeaderBytes+nonceBytes)))}, newNonce()
	theirs, err := c.call(Prove, ours)
	if err != nil {
		return nil, err
	}
	dialer, listener, err := proofs(e.Keys.Secret(), slices.Concat(ours, theirs), state)
	if err != nil {
		return nil, err
	}
	answer, err := c.call(Prove, dialer)
	if err == nil && !hmac.Equal(answer, listener) {
		err = ErrImpostor
	}
	return conn, err
}

// A Verifier is the listener's side. The zero value is ready.
type Verifier struct{ nonces []byte }

// Step answers a Prove request, and says whether the dialer has now proved itself. state is nil without TLS.
func (v *Verifier) Step(body []byte, secret string, state *tls.ConnectionState) (reply []byte, proved bool, _ error) {
	if len(body) != nonceBytes {
		return nil, false, ErrImpostor
	}
	if v.nonces == nil {
		v.nonces = slices.Concat(body, newNonce())
		return v.nonces[nonceBytes:], false, nil
	}
	dialer, listener, err := proofs(secret, v.nonces, state)
	if err != nil || !hmac.Equal(body, dialer) {
		return nil, false, ErrImpostor
	}
	return listener, true, nil
}

func newNonce() []byte {
	nonce := make([]byte, nonceBytes)
	rand.Read(nonce)
	return nonce
}

func proofs(secret string, nonces []byte, state *tls.ConnectionState) (dialer, listener []byte, err error) {
	if secret == "" {
		return nil, nil, errors.New("this broker does not have the cluster's secret yet")
	}
	var binding []byte
	if state != nil {
		binding, err = state.ExportKeyingMaterial("EXPORTER-weir-peer", nil, sha256.Size)
	}
	sign := func(role string) []byte {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(slices.Concat([]byte(role), binding, nonces))
		return mac.Sum(nil)
	}
	return sign("dialer"), sign("listener"), err
}
