package netpoll

import (
	"slices"
	"testing"

	"github.com/weir-mq/weir/internal/filerange"
)

// serveFunc is a Session with nothing to close.
type serveFunc func(*Turn) (int, Next)

func (f serveFunc) Serve(t *Turn) (int, Next) { return f(t) }
func (serveFunc) Close()                      {}

// closingSession adds a Close to a serveFunc.
type closingSession struct {
	serveFunc
	onClose func()
}

func (s closingSession) Close() { s.onClose() }

func always(f serveFunc) func(*Conn) Session { return func(*Conn) Session { return f } }

func reply(t *Turn, body []byte) { t.Out.Commit(appendFrame(t.Out.Buffer(), body)) }

func replyRange(t *Turn, r filerange.Range) {
	t.Out.Commit(appendPrefix(t.Out.Buffer(), int(r.Length)))
	t.Out.SendFile(r)
}

func echo(t *Turn) (int, Next) {
	for i, frame := range t.Frames {
		if t.Out.Full() {
			return i, Idle
		}
		reply(t, frame)
	}
	return len(t.Frames), Idle
}

// echoOr echoes "ping", so that a test can see that others are served, and passes on the rest.
func echoOr(f serveFunc) serveFunc {
	return func(t *Turn) (int, Next) {
		if len(t.Frames) > 0 && string(t.Frames[0]) == "ping" {
			return echo(t)
		}
		return f(t)
	}
}

// tails answers each frame with its last byte.
func tails(t *Turn) (int, Next) {
	for _, frame := range t.Frames {
		reply(t, frame[len(frame)-1:])
	}
	return len(t.Frames), Idle
}

// stuck opens sessions that take their frames, and then block until the test ends.
func stuck(t *testing.T) func(*Conn) Session {
	return always(func(turn *Turn) (int, Next) {
		if !turn.MayBlock {
			return len(turn.Frames), Block
		}
		<-t.Context().Done()
		return 0, Close
	})
}

// owing takes each frame and echoes it only on Wake.
func owing(conns chan<- *Conn) func(*Conn) Session {
	return func(c *Conn) Session {
		var owed []byte
		return echoOr(func(t *Turn) (int, Next) {
			if len(t.Frames) == 0 {
				reply(t, owed)
				return 0, Idle
			}
			owed = slices.Clone(t.Frames[0])
			conns <- c
			return 1, Waiting
		})
	}
}
