package engine

import (
	"errors"
	"time"
)

// addWorker has Close wait for one more call of workers.Done. It returns false after Close.
func (s *Store) addWorker() bool {
	s.workersMu.RLock()
	defer s.workersMu.RUnlock()
	if s.closed.Load() {
		return false
	}
	s.workers.Add(1)
	return true
}

// background runs work on a goroutine that Close waits for. It returns false after Close.
func (s *Store) background(work func()) bool {
	if !s.addWorker() {
		return false
	}
	go func() {
		defer s.workers.Done()
		work()
	}()
	return true
}

// pause is a sleep that Close cuts short.
func (s *Store) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.stop:
	}
}

// every runs a chore at an interval, and whenever sooner delivers.
func (s *Store) every(interval time.Duration, sooner <-chan struct{}, complaint string, chore func() error) {
	s.background(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for trigger := sooner; ; {
			select {
			case <-s.stop:
				return
			case <-ticker.C:
			case <-trigger:
			}
			// A chore that fails waits for its interval, however often it is asked for.
			trigger = sooner
			if err := chore(); err != nil {
				s.report(complaint, err)
				trigger = nil
			}
		}
	})
}

// report logs the error of work that nobody waits for, unless the work was overtaken.
func (s *Store) report(complaint string, err error, details ...any) {
	if err != nil && s.Err() == nil && !errors.Is(err, ErrRemoved) {
		s.log.Error(complaint, append(details, "error", err)...)
	}
}
