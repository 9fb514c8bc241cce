package machine

import "time"

// A Timer runs a step later, unless it is stopped or its state is dropped. Its methods may be
// called on nil, and only under the shard's lock.
type Timer struct {
	session *session
	timer   *time.Timer
	due     time.Time
}

// After has handle run as a step of its own after a delay.
func (s *Step) After(delay time.Duration, handle func(*Step)) *Timer {
	se := s.session
	t := &Timer{session: se, due: s.Now.Add(delay)}
	se.timers[t] = struct{}{}
	t.timer = time.AfterFunc(delay, func() {
		se.mu.Lock()
		defer se.mu.Unlock()
		switch left := time.Until(t.due); {
		case !t.armed() || se.ctx.Err() != nil:
		case left > 0:
			t.timer.Reset(left)
		default:
			delete(se.timers, t)
			se.stepAlone(handle)
		}
	})
	return t
}

// Postpone moves the timer's step to a later time, at next to no cost. It returns false if the
// time is earlier, or the timer has run or been stopped.
func (t *Timer) Postpone(due time.Time) bool {
	if !t.armed() || due.Before(t.due) {
		return false
	}
	t.due = due
	return true
}

// Stop keeps the timer's step from running.
func (t *Timer) Stop() {
	if t != nil {
		t.timer.Stop()
		delete(t.session.timers, t)
	}
}

func (t *Timer) armed() bool {
	if t == nil {
		return false
	}
	_, armed := t.session.timers[t]
	return armed
}
