package netpoll

import (
	"log/slog"
	"sync"
	"time"
)

// throttledLog writes each message at most once a second, so that clients cannot flood the log.
type throttledLog struct {
	*slog.Logger

	mu       sync.Mutex
	messages map[string]throttle // keys are constants
}

type throttle struct {
	written    time.Time
	suppressed int
}

func newThrottledLog(log *slog.Logger) *throttledLog {
	return &throttledLog{Logger: log, messages: map[string]throttle{}}
}

func (t *throttledLog) warn(msg string, args ...any) {
	if args, ok := t.pass(msg, args); ok {
		t.Warn(msg, args...)
	}
}

func (t *throttledLog) error(msg string, args ...any) {
	if args, ok := t.pass(msg, args); ok {
		t.Error(msg, args...)
	}
}

// pass reports whether msg is due, and adds to args how often it was held back.
func (t *throttledLog) pass(msg string, args []any) ([]any, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.messages[msg]
	if time.Since(m.written) < time.Second {
		m.suppressed++
		t.messages[msg] = m
		return nil, false
	}
	t.messages[msg] = throttle{written: time.Now()}
	if m.suppressed > 0 {
		args = append(args, "suppressed", m.suppressed)
	}
	return args, true
}
