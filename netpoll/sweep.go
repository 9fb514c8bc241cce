package netpoll

import "time"

const (
	// sweepsPerTimeout sets how late a timeout may be noticed.
	sweepsPerTimeout = 4
	// progressShare is the part of its buffer that a connection must move within StallTimeout.
	// To demand just one byte would let a trickle hold the budget for ever.
	progressShare = 16
	// parkedPatience multiplies StallTimeout for frames that the session is not ready for, or
	// that wait for room. That is seldom the client's fault, but it can bring it about.
	parkedPatience = 15
)

// sweep has the loops look for timeouts until the server closes. Time is counted in sweeps, and
// those that a busy loop misses are dropped, so the server's own delays are not held against
// clients, and the hot path reads no clock.
func (s *Server) sweep() {
	timeout := s.cfg.StallTimeout
	if s.cfg.IdleTimeout > 0 {
		timeout = min(timeout, s.cfg.IdleTimeout)
	}
	period := max(timeout/sweepsPerTimeout, time.Millisecond)
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-s.closing.Done():
			return
		case <-ticker.C:
		}
		for _, l := range s.loops {
			if !l.sweepDue.Swap(true) {
				l.submit(func() { l.sweep(period) })
			}
		}
	}
}

func (l *loop) sweep(period time.Duration) {
	defer l.sweepDue.Store(false)
	s := l.server
	for _, c := range l.conns {
		if c.lent {
			continue
		}
		if !c.active {
			c.out.trim()
		}
		c.age(period)
		switch {
		case s.cfg.IdleTimeout > 0 && c.idleFor >= s.cfg.IdleTimeout:
			s.log.Debug("closed an idle connection", "remote", c.remote)
			l.drop(c)
		case c.stalledFor >= s.cfg.StallTimeout && s.budget.contended():
			s.log.warn("closed a stalled connection whose buffer others were waiting for",
				"remote", c.remote, "buffer_bytes", cap(c.in.own))
			c.in.account.stalled = true
			l.drop(c)
		}
	}
}

// age moves the connection's two clocks on by period, or resets them.
func (c *Conn) age(period time.Duration) {
	c.idleFor += period
	if c.active || c.out.empty() && (c.next == Waiting || c.in.starved) {
		c.idleFor, c.active = 0, false
	}
	if c.parked || c.in.starved {
		period /= parkedPatience
	}
	c.stalledFor += period
	if !c.in.charged || c.movedBytes >= cap(c.in.own)/progressShare {
		c.stalledFor, c.movedBytes = 0, 0
	}
}
