package peer

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/weir-mq/weir/internal/testca"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listen serves one connection, and returns its address.
func listen(t *testing.T, serve func(net.Conn)) string {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	var served sync.WaitGroup
	t.Cleanup(func() { _ = l.Close(); served.Wait() })
	served.Go(func() {
		if conn, err := l.Accept(); err == nil {
			serve(conn)
			_ = conn.Close()
		}
	})
	return l.Addr().String()
}

// answerProofs replies to each Prove request with what answer makes of its body, until that fails.
func answerProofs(conn net.Conn, answer func(body []byte) ([]byte, error)) {
	const bodyAt = 4 + 10 // the length and the request's header
	for frame := make([]byte, bodyAt+nonceBytes); ; {
		if _, err := io.ReadFull(conn, frame); err != nil || int16(binary.BigEndian.Uint16(frame[4:])) != Prove {
			return
		}
		reply, err := answer(frame[bodyAt:])
		if err != nil {
			return
		}
		_, _ = conn.Write(append(AppendReplyHeader(nil, 0, 0, len(reply)), reply...)) // the next read fails too
	}
}

// verifying is a broker's side. config is nil without TLS.
func verifying(secret string, config *tls.Config) func(net.Conn) {
	return func(conn net.Conn) {
		var v Verifier
		var state *tls.ConnectionState
		if config != nil {
			secured := tls.Server(conn, config)
			_ = secured.Handshake() // the first read fails too
			conn, state = secured, new(secured.ConnectionState())
		}
		answerProofs(conn, func(body []byte) ([]byte, error) {
			reply, _, err := v.Step(body, secret, state)
			return reply, err
		})
	}
}

func connect(t *testing.T, addr, secret string, secure bool) error {
	conn, err := Endpoint{Addr: addr, TLS: secure, Proof: true, Keys: &Keys{Secret: func() string { return secret }}}.Connect(t.Context())
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func serverConfig(t *testing.T) *tls.Config {
	ca, err := testca.New(t.TempDir())
	must(t, err)
	files, err := ca.Issue("broker")
	must(t, err)
	m, err := files.Load()
	must(t, err)
	return &tls.Config{Certificates: m.Certificates}
}

func TestBothSidesNeedTheSecret(t *testing.T) {
	older := serverConfig(t)
	older.MaxVersion = tls.VersionTLS12
	for _, config := range []*tls.Config{nil, serverConfig(t), older} {
		for secrets, ok := range map[[2]string]bool{{"a", "a"}: true, {"a", "b"}: false, {"", ""}: false, {"a", ""}: false} {
			if err := connect(t, listen(t, verifying(secrets[1], config)), secrets[0], config != nil); (err == nil) != ok {
				t.Errorf("%q, with TLS %v: got %v", secrets, config != nil, err)
			}
		}
	}
}

func TestDialerRefusesAListenerWithoutTheSecret(t *testing.T) {
	for _, c := range []struct {
		answer func([]byte) ([]byte, error)
		want   error
	}{
		{func(body []byte) ([]byte, error) { return body, nil }, ErrImpostor}, // its own proof, sent back
		{func([]byte) ([]byte, error) { return make([]byte, 1<<10), nil }, io.EOF},
	} {
		if err := connect(t, listen(t, func(conn net.Conn) { answerProofs(conn, c.answer) }), "a", false); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

func TestProofDoesNotPassFromOneTLSConnectionToAnother(t *testing.T) {
	config := serverConfig(t)
	broker, relayed := listen(t, verifying("a", config)), make(chan int, 1)
	between := listen(t, func(conn net.Conn) {
		answered := 0
		defer func() { relayed <- answered }()
		onward, err := Dial(t.Context(), Endpoint{Addr: broker})
		if err != nil {
			return
		}
		defer func() { _ = onward.Close() }()
		onward.conn = tls.Client(onward.conn, &tls.Config{InsecureSkipVerify: true})
		answerProofs(tls.Server(conn, config), func(body []byte) ([]byte, error) {
			reply, err := onward.call(Prove, body)
			if err == nil {
				answered++
			}
			return reply, err
		})
	})
	if err, answered := connect(t, between, "a", true), <-relayed; err == nil || answered != 1 {
		t.Errorf("the dialer got %v and the broker gave %d answers, want only its nonce", err, answered)
	}
}
