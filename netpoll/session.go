package netpoll

// Session is the protocol's side of one connection. A panic in it is logged and closes that
// connection.
type Session interface {
	// Serve gets the whole frames that have arrived and are not yet taken (maybe none, after
	// Wake), writes replies to t.Out, and says how many frames it took and what is to happen
	// next. Those not taken are offered again. Calls for one connection never overlap, and
	// must not block unless t.MayBlock is set.
	Serve(t *Turn) (taken int, next Next)
	// Close is called once, after the last Serve. It must not block.
	Close()
}

// Turn is what one call of [Session.Serve] works with. It is valid only during that call.
type Turn struct {
	// Frames are in arrival order, without their length prefixes. The session may write to
	// them. There are at most 4096 in a turn, and none while Out is full.
	Frames [][]byte
	// Out takes the replies.
	Out *Output
	// MayBlock says that the turn runs on a goroutine of its own and not on an event loop.
	MayBlock bool
	// HungUp says that the peer has sent all that it ever will, and is most likely gone. Its frames
	// are still offered, but the session should end any long wait. One that is Waiting gets a
	// turn when this becomes true.
	HungUp bool
}

// Next is what a session wants after a turn.
type Next uint8

const (
	// Idle says that no reply is owed: call again when there are frames.
	Idle Next = iota
	// Waiting says that replies are owed: call again on Wake, or when more frames come if all
	// that were offered were taken. If some were left, reading stops until Wake.
	Waiting
	// Block asks to be called again at once with MayBlock set. Until then and meanwhile, the frames
	// just taken count against the budget, since the session may hold copies of them.
	Block
	// Close sends what is queued, as far as the socket takes it, and closes the connection.
	Close
)
