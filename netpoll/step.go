package netpoll

import (
	"errors"
	"io"
)

// How much one step may send: on a loop, and on a goroutine that delays only its own connection.
const (
	loopSendBytes     = 1 << 20
	blockingSendBytes = 16 << 20
)

// step does at most one read, one turn and one round of sending, on the loop.
func (c *Conn) step(shared []byte, t *Turn) {
	if c.canRead() {
		c.read(shared)
	}
	if c.canServe() {
		c.serve(t)
	}
	c.in.keep()
	if size, ok := c.in.badLength(); ok && c.onLoop() {
		c.loop.server.log.warn("closed a connection that sent a bad frame length",
			"remote", c.remote, "length", size, "limit", c.in.maxFrameBytes)
		c.next = Close
	}
	c.send(loopSendBytes, false)
}

// stepBlocking does what mustBlock found, and hands the connection back to its loop.
func (c *Conn) stepBlocking() {
	c.send(blockingSendBytes, true)
	if c.next == Block && !c.failed {
		c.serve(&Turn{MayBlock: true})
		c.in.keep()
		c.send(blockingSendBytes, true)
	}
	c.post(sigReturned)
}

// onLoop reports whether the session's next turn, if any, is an ordinary one.
func (c *Conn) onLoop() bool {
	return !c.failed && (c.next == Idle || c.next == Waiting)
}

func (c *Conn) canRead() bool {
	return c.readable && !c.drained && c.onLoop() && !c.out.Full() && c.in.wantsBytes()
}

func (c *Conn) canServe() bool {
	return c.onLoop() && (c.woken || c.in.hasFrame() && !c.parked && !c.out.Full())
}

func (c *Conn) canSend() bool {
	return c.writable && !c.failed && !c.out.empty()
}

func (c *Conn) mustBlock() bool {
	return c.next == Block || c.canSend() && c.out.coldIsNext()
}

// finished reports whether the connection is to be closed now.
func (c *Conn) finished() bool {
	switch {
	case c.failed:
		return true
	case c.next == Close:
		return !c.canSend()
	case c.next == Block || !c.drained || c.in.hasFrame():
		return false
	default: // A peer that has only stopped sending still gets what it is owed.
		return c.deaf || c.next == Idle && c.out.empty()
	}
}

func (c *Conn) read(shared []byte) {
	space := c.in.space(shared)
	if len(space) == 0 {
		return
	}
	n, err := c.transport.read(space)
	switch {
	case err == nil:
		c.in.received(n)
		c.loop.moved.received.Add(uint64(n))
		c.movedBytes += n
		c.active = c.active || c.out.empty() // Sending is no excuse for not reading.
		// A short read emptied the socket, and the next bytes will raise an event.
		c.readable = n == len(space) || c.hungUp || c.transport.hasMore()
	case errors.Is(err, errWouldBlock):
		c.readable = false
	default:
		c.hangUp()
		c.drained = true
		c.deaf = c.deaf || !errors.Is(err, io.EOF)
	}
}

func (c *Conn) serve(t *Turn) {
	defer c.survivePanic()
	frames := t.Frames[:0]
	if !c.out.Full() {
		frames = c.in.appendFrames(frames)
	}
	defer clear(frames) // The loop's Turn must not keep buffers alive.
	t.Frames, t.Out, t.HungUp = frames, &c.out, c.hungUp
	c.woken = false

	taken, next := c.session.Serve(t)

	t.Frames, t.Out = frames, nil
	takenBytes := c.in.take(frames[:taken:len(frames)])
	c.movedBytes += takenBytes
	if c.next = next; next == Block {
		c.in.countCopies(max(takenBytes, int(c.in.copied)))
	} else {
		c.in.countCopies(0)
	}
	// Frames left for a full output come back when it drains. An idle session that takes none
	// is parked too, since to offer them again would spin.
	c.parked = taken < len(frames) && !c.out.Full() && (next == Waiting || next == Idle && taken == 0)
}

// send sends up to about limit bytes of the output, and cold ranges only if mayBlock.
func (c *Conn) send(limit int, mayBlock bool) {
	progressed := false
	for limit > 0 && !c.deaf && c.canSend() && (mayBlock || !c.out.coldIsNext()) {
		counter := c.sendCounter()
		n, err := c.out.sendNext(c.transport, limit)
		switch {
		case err == nil:
			counter.Add(uint64(n))
			limit -= n
			c.movedBytes += n
			c.active, progressed = true, true
		case errors.Is(err, errWouldBlock):
			c.writable = false
		case errors.Is(err, errPeerGone):
			c.deaf = true
		default: // Part of a reply is missing, so nothing after it could be understood.
			c.loop.server.log.error("closed a connection whose reply could not be sent", "remote", c.remote, "error", err)
			c.failed = true
		}
	}
	if c.deaf {
		c.out.discard()
	}
	c.out.tidy()
	c.loop.server.backlog.update(&c.arrears, c.out.heldBytes()+c.transport.heldBytes(), progressed)
}
