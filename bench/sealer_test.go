package bench

import (
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/testca"
)

// A countingConn counts what is written to it.
type countingConn struct {
	net.Conn
	calls, bytes int
}

func (c *countingConn) Write(p []byte) (int, error) {
	c.calls, c.bytes = c.calls+1, c.bytes+len(p)
	return c.Conn.Write(p)
}

func TestRequestsOverTLSLeaveInFullRecordsAndOneWrite(t *testing.T) {
	const recordOverhead = 22 // in TLS 1.3: the header, the content's type and the tag
	_, material, err := testca.ForServer(t.TempDir())
	wantError(t, err, "")
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(io.Discard, tls.Server(far, &tls.Config{Certificates: material.Certificates, SessionTicketsDisabled: true}))
	}()
	defer func() { wantError(t, near.Close(), "") }()
	socket := &countingConn{Conn: near}
	c := &conn{socket: socket}
	if err := c.startTLS(t.Context(), "localhost:1", &tls.Config{RootCAs: material.Authorities}); err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{100, 16 << 10} {
		r := formatter.AppendRequest(nil, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: make([]byte, size)}, 0)
		for range inFlight {
			c.queue(r)
		}
		socket.calls, socket.bytes = 0, 0
		wantError(t, c.flush(), "")
		plain := inFlight * len(r)
		if want := plain + (plain/tlsRecordBytes+1)*recordOverhead; socket.calls != 1 || socket.bytes != want {
			t.Errorf("requests of %d bytes took %d writes and %d bytes, want 1 and %d", len(r), socket.calls, socket.bytes, want)
		}
	}
}
