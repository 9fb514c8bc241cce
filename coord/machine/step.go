package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/stack"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire/record"
)

// A Step is one run of a handler on a shard. It is valid only during that run.
type Step struct {
	Now time.Time
	// MayBlock is false on an event loop, where a handler leaves long work alone: see [Start].
	MayBlock bool

	session *session
	records []record.Record
	bytes   int     // of their keys and values
	writer  *Writer // set if the records are part of a transaction
	wrote   bool    // it has appended
	commit  replication.Commit
	watch   replication.Watch
	effects []func(error)
	err     error
}

// A Writer is a transactional producer that its coordinator has let write to this partition.
type Writer struct {
	ProducerID int64
	Epoch      int16
	Guard      engine.Guard
}

// Epoch rises whenever another broker takes the shard over.
func (s *Step) Epoch() int32 { return s.session.reign }

// Write applies records to the state at once, and has them appended when the handler returns.
func (s *Step) Write(records ...Record) {
	origin := Origin{TimestampMs: s.Now.UnixMilli(), ProducerID: -1}
	if s.writer != nil {
		origin.ProducerID = s.writer.ProducerID
	}
	s.records = slices.Grow(s.records, len(records))
	for _, r := range records {
		origin.Offset = s.session.tail.End + int64(len(s.records))
		s.records = append(s.records, record.Record{Timestamp: origin.TimestampMs, Key: r.Key, Value: r.Value})
		s.bytes += len(r.Key) + len(r.Value)
		s.err = cmp.Or(s.err, s.session.state.Apply(r, origin))
	}
}

// MayCut says that the records written so far may take effect without those that follow. A step
// that writes any number of records calls it often, which keeps its batches small.
func (s *Step) MayCut() {
	if s.bytes >= cutBytes {
		s.flush()
	}
}

// Confirm makes sure that what the step sees is current. A leader that has been replaced without
// knowing it still has its old state, and finds out only by failing to commit. So a step that has
// written nothing appends an empty batch. The error is a refusal for the client, or ErrWouldBlock.
func (s *Step) Confirm() error {
	if s.wrote || len(s.records) > 0 || !s.session.partition.Replicated() {
		return nil
	}
	err := s.append(engine.Entry{Batch: record.Build(record.BuildOptions{}, record.Record{}).Emptied()})
	if errors.Is(err, ErrWouldBlock) {
		return err
	}
	return coordinatorError(err)
}

// Join makes the records that the step has yet to write part of a producer's transaction. It
// refuses a producer that has been fenced, or whose transaction has ended meanwhile. The step
// must be one that may block.
func (s *Step) Join(w Writer) error {
	guard, open, err := s.session.partition.Guard(w.ProducerID, w.Epoch)
	switch {
	case errors.Is(err, kerr.InvalidProducerEpoch):
		return err
	case err != nil:
		return coordinatorError(err)
	case !open && guard != w.Guard:
		return engine.ErrUnguarded
	}
	s.flush()
	s.writer = &w
	return nil
}

// Then calls effect once all that the step saw and wrote has committed, or with the error that
// Do would return. It runs without the shard's lock, and must not block.
func (s *Step) Then(effect func(error)) { s.effects = append(s.effects, effect) }

// Go runs work on a goroutine once all that the step saw and wrote has committed. Its context
// ends when the state is dropped.
func (s *Step) Go(work func(context.Context)) {
	se := s.session
	se.workers.Add(1)
	s.Then(func(err error) {
		go func() {
			defer se.workers.Done()
			if err == nil {
				stack.Grow()
				work(se.ctx)
			}
		}()
	})
}

// step runs a handler and appends what it wrote. The caller holds the lock, and then calls finish.
func (se *session) step(handle func(*Step)) *Step {
	s := &Step{Now: time.Now(), MayBlock: true, session: se}
	s.run(handle)
	return s
}

func (s *Step) run(handle func(*Step)) {
	defer func() {
		// Timers and effects have no connection whose end would contain a panic.
		if fault := recover(); fault != nil {
			s.err = fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
		}
		if s.err != nil { // the state is ahead of the log
			s.session.drop()
		}
	}()
	handle(s)
	s.flush()
	s.commit = s.session.tail
}

// stepAlone is step for when no request waits.
func (se *session) stepAlone(handle func(*Step)) {
	s := se.step(handle)
	se.workers.Go(func() { _ = s.finish() }) // its effects get the error
}

// flush leaves the records in the step if they have to wait for the log, and the step may not.
func (s *Step) flush() {
	if len(s.records) == 0 || s.err != nil {
		return
	}
	var options record.BuildOptions
	var guard engine.Guard
	if w := s.writer; w != nil {
		options = record.BuildOptions{Transactional: true, Producer: &record.Producer{ID: w.ProducerID, Epoch: w.Epoch, Sequence: -1}}
		guard = w.Guard
	}
	if err := s.append(engine.Entry{Batch: record.Build(options, s.records...), Guard: guard}); !errors.Is(err, engine.ErrWouldBlock) {
		s.records, s.bytes, s.err = nil, 0, err
	}
}

func (s *Step) append(entry engine.Entry) error {
	commit, err := s.session.partition.WriteAt(entry, s.session.reign, s.Now, s.MayBlock)
	if err == nil {
		s.session.tail, s.wrote = commit, true
	}
	return err
}

// writeMarker appends before it applies, since the log may refuse a marker.
func (s *Step) writeMarker(m record.Marker) (refused error) {
	err := s.append(engine.Entry{Batch: m.Batch(s.Now.UnixMilli())})
	if errors.Is(err, kerr.InvalidProducerEpoch) || errors.Is(err, kerr.TransactionCoordinatorFenced) {
		return err
	}
	if s.err = err; err == nil {
		s.session.state.ApplyMarker(m, Origin{s.session.tail.End - 1, s.Now.UnixMilli(), m.ProducerID})
	}
	return nil
}

// finish waits for the step's commit, and runs its effects.
func (s *Step) finish() error {
	done, err := s.outcome()
	if !done {
		ctx, cancel := context.WithTimeout(s.session.ctx, commitTimeout)
		err = s.session.partition.Wait(ctx, s.commit)
		cancel()
	}
	return s.conclude(err)
}

// outcome says whether the step has committed or failed already.
func (s *Step) outcome() (done bool, err error) {
	if s.err != nil {
		return true, s.err
	}
	s.watch.Notify = func() {}
	defer s.watch.Cancel()
	return s.session.partition.Await(s.commit, false, &s.watch)
}

func (s *Step) conclude(err error) error {
	if err != nil {
		if s.session.ctx.Err() == nil || s.err != nil && !kerr.IsRetriable(err) {
			s.session.log.Warn("a coordinator's write has failed, so it loads its state again", "error", err)
		}
		s.session.drop()
	}
	err = coordinatorError(err)
	for _, effect := range s.effects {
		effect(err)
	}
	return err
}
