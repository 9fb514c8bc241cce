package peer

import (
	"bufio"
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// receiving returns a connection on which data arrives at one byte a second.
func receiving(t *testing.T, data []byte) *Conn {
	ours, theirs := net.Pipe()
	done := make(chan struct{})
	t.Cleanup(func() {
		_ = ours.Close()
		<-done
	})
	go func() {
		defer close(done)
		for i := range data {
			<-time.After(time.Second)
			if _, err := theirs.Write(data[i : i+1]); err != nil {
				return
			}
		}
	}()
	c := &Conn{Patience: 2 * time.Second, conn: ours}
	c.reader = bufio.NewReader(patientReader{c})
	return c
}

func TestPatienceBoundsASilenceAndNotASlowReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const body = "slow but steady"
		c := receiving(t, append(AppendReplyHeader(nil, 0, 0, len(body)), body...))
		if got, err := c.Receive(); string(got) != body || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
		if _, err := c.Receive(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a silent broker gave %v", err)
		}
		if err := c.Send(Control, nil); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a broker that does not read gave %v", err)
		}
	})
}

func TestRefusalKeepsItsCode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := receiving(t, AppendReplyHeader(nil, 0, kerr.UnsupportedVersion.Code, 0))
		if _, err := c.Receive(); !errors.Is(err, kerr.UnsupportedVersion) {
			t.Errorf("got %v", err)
		}
	})
}
