// Package netpoll serves TCP connections that speak in frames: a four-byte big-endian length
// and that many bytes. It hands whole frames to a [Session] and sends its replies, made of
// bytes and file ranges, in order. It knows nothing of what the frames mean.
//
// # Ownership
//
// One goroutine at a time owns a connection, with its session, input and [Output]: its event
// loop, or a goroutine that the loop has lent it to for work that may block (a [Block] turn or
// a cold file range). The loop remembers what happens meanwhile and acts on it when the
// connection comes back. Everyone else only posts signals. Only the loop reads from the socket
// and closes it, so a descriptor is never used after it is closed.
//
// # Buffers
//
// A loop reads into one buffer that all its connections share. What a session leaves, and any
// big frame, lives in a pooled buffer of the connection's own, charged to a server-wide budget.
// Replies collect in a pooled buffer until they are sent. Those that have to wait for their socket
// count toward a server-wide backlog. An idle connection holds neither buffer.
//
// # Back-pressure
//
// Sockets are polled edge-triggered, so to pause a connection is just not to read it. Reading
// pauses while whole frames are untaken, while the output is full, and while the budget has no
// room for the frame that is arriving.
//
// # TLS
//
// A handshake runs on a goroutine. After it a connection is served like any other, by a transport
// that encrypts, and that reads file ranges where a plain one calls sendfile.
//
// # Locks
//
// budget.mu or backlog.mu may be held when loop.mu is taken. None is held while a session runs.
package netpoll
