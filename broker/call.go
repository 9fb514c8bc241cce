package broker

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/wire"
)

// The states of a call.
const (
	callNone     = iota
	callStarting // its handler runs, and the turn will see an answer by itself
	callWaiting
	callAnswered
)

// A call is a connection's request to a coordinator. It starts on the event loop if it can, and
// holds no goroutine while it waits for other members. A session uses one call over and over.
type call struct {
	machine.Caller
	header wire.Header // its ClientID is valid only while the handler runs
	access *access
	amend  func(kmsg.Response) // may be nil
	// answer takes the response. Any goroutine may call it, once for each request.
	answer func(kmsg.Response)
	cancel context.CancelFunc // of the Caller's context

	state    atomic.Int32
	response kmsg.Response
}

// A starter begins a call. It returns false, and never answers, if it needs a caller that may block.
type starter func(*Broker, *call, kmsg.Request) bool

func (s *session) startCall(t *netpoll.Turn, start starter, header wire.Header, req kmsg.Request, amend func(kmsg.Response)) error {
	c := &s.call
	if c.answer == nil {
		c.access = &s.access
		c.Context, c.cancel = context.WithCancel(s.broker.ctx)
		c.answer = func(resp kmsg.Response) {
			if c.response = resp; c.state.Swap(callAnswered) == callWaiting {
				s.wake()
			}
		}
	}
	c.MayBlock, c.header, c.amend = t.MayBlock, header, amend
	c.state.Store(callStarting)
	taken := start(s.broker, c, req)
	if c.header.ClientID = nil; !taken {
		c.state.Store(callNone)
		return errBlock
	}
	if !c.state.CompareAndSwap(callStarting, callWaiting) {
		c.reply(t.Out)
	}
	return nil
}

// abandon tells the coordinators that the client has hung up.
func (c *call) abandon() {
	if c.cancel != nil {
		c.cancel()
	}
}

func (c *call) pending() bool { return c.state.Load() != callNone }

// reply sends the answer, if one has come.
func (c *call) reply(out *netpoll.Output) {
	if c.state.CompareAndSwap(callAnswered, callNone) {
		if c.amend != nil {
			c.amend(c.response)
		}
		out.Commit(wire.AppendResponse(out.Buffer(), c.header.CorrelationID, c.response))
		c.response, c.amend = nil, nil
	}
}
