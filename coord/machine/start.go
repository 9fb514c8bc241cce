package machine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weir-mq/weir/engine"
)

// lockTries outlasts a short step on another event loop, but not a long one.
const lockTries = 4096

// ErrWouldBlock is how a handler declines a step that may not block. It must be able to run again.
var ErrWouldBlock = engine.ErrWouldBlock

// A Caller is where a request is served.
type Caller struct {
	Context  context.Context // ends when the client has hung up
	MayBlock bool            // it is not an event loop
}

// Start is Do for a caller that may be an event loop. It calls done once, now or later and on any
// goroutine, with Do's error or else the handler's. done must not block.
//
// It returns false, and never calls done, if the request needs a caller that may block: the shard
// is busy or not loaded, or the handler has returned ErrWouldBlock.
func Start[S State](caller Caller, r *Runtime[S], key string, handle func(S, *Step) error, done func(error)) bool {
	if caller.MayBlock {
		refused, err := Do(caller.Context, r, key, handle)
		done(cmp.Or(err, refused))
		return true
	}
	partition, err := r.Partition(key)
	sh := r.shard(partition)
	if err != nil || sh == nil || !sh.tryLock() {
		return false
	}
	s := &Step{Now: time.Now(), session: sh.session}
	var refused error
	s.run(func(s *Step) { refused = handle(s.session.state.(S), s) })
	taken := !errors.Is(refused, ErrWouldBlock)
	if taken {
		s.Then(func(err error) { done(cmp.Or(err, refused)) })
	}
	s.unlockAndFinish()
	return taken
}

// tryLock takes the lock if that is soon free, and the shard is serving.
func (sh *shard) tryLock() bool {
	for range lockTries {
		if sh.mu.TryLock() {
			if sh.serving() {
				return true
			}
			sh.mu.Unlock()
			break
		}
	}
	return false
}

// unlockAndFinish leaves to a goroutine whatever would block. If that includes the append, the
// lock goes with it, since the state is ahead of the log.
func (s *Step) unlockAndFinish() {
	se := s.session
	if len(s.records) > 0 && s.err == nil {
		se.workers.Go(func() {
			s.MayBlock = true
			s.run(func(*Step) {})
			se.mu.Unlock()
			_ = s.finish() // its effects get the error
		})
		return
	}
	se.workers.Add(1) // under the lock, while the shard's own goroutine is sure to count
	se.mu.Unlock()
	if done, err := s.outcome(); done {
		defer se.workers.Done()
		_ = s.conclude(err)
		return
	}
	go func() {
		defer se.workers.Done()
		_ = s.finish()
	}()
}
