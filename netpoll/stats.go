package netpoll

import "sync/atomic"

// Stats says what a server has moved since it started, without the overhead of TLS.
type Stats struct {
	Connections   int    `json:"connections"` // open now
	ReceivedBytes uint64 `json:"received_bytes"`
	// WrittenBytes were sent from memory, and SendfileBytes straight from files.
	WrittenBytes  uint64 `json:"written_bytes"`
	SendfileBytes uint64 `json:"sendfile_bytes"`
}

// moved counts the bytes of one loop's connections.
type moved struct{ received, written, sendfile atomic.Uint64 }

// Stats adds up the loops' counts.
func (s *Server) Stats() (stats Stats) {
	for _, l := range s.loops {
		stats.Connections += int(l.load.Load())
		stats.ReceivedBytes += l.moved.received.Load()
		stats.WrittenBytes += l.moved.written.Load()
		stats.SendfileBytes += l.moved.sendfile.Load()
	}
	return stats
}

// Loop returns the index of the connection's event loop, which never changes. State that is kept by
// it is hardly ever shared between cores.
func (c *Conn) Loop() int { return c.loop.index }

// sendCounter returns the counter for what the next sendNext sends.
func (c *Conn) sendCounter() *atomic.Uint64 {
	if _, plain := c.transport.(socket); plain && c.out.rangeIsNext() {
		return &c.loop.moved.sendfile
	}
	return &c.loop.moved.written
}
