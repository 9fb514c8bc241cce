package share

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/internal/stack"
	"github.com/weir-mq/weir/replication"
)

const (
	// A load or save that has failed is tried again after a delay that doubles.
	minRetryDelay, maxRetryDelay = 10 * time.Millisecond, 320 * time.Millisecond
	maxOperations                = 1024 // in one message
	// createTimeout is short, since the saves of a group's other partitions wait meanwhile.
	createTimeout = 2 * time.Second
)

// A saver loads and saves a group's queues. It has one message on its way at a time, which carries all
// that has changed since the last, in every partition. It has a goroutine only while there is work.
type saver struct {
	saverMu sync.Mutex
	listed  []*queue
	running bool
}

// storage is a queue's side of the saver, and is guarded by the queue's lock.
type storage struct {
	claim claim
	// saved is the count of the window's changes that the store has. Records are offered once that has reached checked.
	saved, checked uint64
	pages          pages // what the store has, or nil if that is not known
	// busy says that the queue is listed, or being saved, or to be tried again.
	busy       bool
	unstarted  bool // the store has no window to load
	failure    error
	retryDelay time.Duration
	awaiting   map[*Client]struct{} // are woken by the next outcome
}

// A job is one queue's part in a message.
type job struct {
	*queue
	changes uint64
	pages   pages
	letters []span // may be posted once it is saved
}

// list has the saver look at the queue, if there is a need. The caller holds the queue's lock.
func (q *queue) list() {
	if !q.busy && q.dropped == nil && (q.window == nil || q.window.changes > q.saved) {
		q.busy = true
		q.saverMu.Lock()
		defer q.saverMu.Unlock()
		q.listed = append(q.listed, q)
	}
}

func (q *queue) wakeAwaiting() {
	for client := range q.awaiting {
		client.Wake()
	}
	clear(q.awaiting)
}

// save starts on the queues that are listed.
func (g *group) save() {
	g.saverMu.Lock()
	defer g.saverMu.Unlock()
	if !g.running && len(g.listed) > 0 {
		g.running = true
		g.service.spawn(func() {
			stack.Grow()
			for g.exchange() {
			}
		})
	}
}

// nextListed returns nil if there is none. With stop, that ends the saver's run.
func (g *group) nextListed(stop bool) (q *queue) {
	g.saverMu.Lock()
	defer g.saverMu.Unlock()
	if len(g.listed) == 0 {
		g.running = !stop
		return nil
	}
	q, g.listed[0], g.listed = g.listed[0], nil, g.listed[1:]
	return q
}

// exchange sends one message, and returns false if there was nothing to send.
func (g *group) exchange() bool {
	m := &message{Group: []byte(g.id)}
	var jobs []job
	create := sync.OnceValue(g.create)
	for bytes := 0; bytes < maxMessageBytes && len(jobs) < maxOperations; {
		q := g.nextListed(len(jobs) == 0)
		if q == nil {
			break
		}
		if j, o, err := q.prepare(create); err != nil {
			j.conclude(outcome{}, err)
		} else {
			jobs, m.Operations, bytes = append(jobs, j), append(m.Operations, o), bytes+o.Pages.size()
		}
	}
	if len(jobs) == 0 {
		return false
	}
	a, err := g.service.askStore(g.service.ctx, m)
	for i, j := range jobs {
		if err != nil {
			j.conclude(outcome{}, err)
		} else {
			j.conclude(a.Outcomes[i], a.Outcomes[i].Failure.Err())
		}
	}
	return true
}

// create comes before a window's start. Nothing checks that whoever fetches is a member, and
// a window without a group could be neither listed nor deleted.
func (g *group) create() error {
	ctx, cancel := context.WithTimeout(g.service.ctx, createTimeout)
	defer cancel()
	_, err := g.service.askCoordinator(ctx, controller.OffsetsTopic, &message{Group: []byte(g.id), Create: true})
	return err
}

func (q *queue) prepare(createGroup func() error) (j job, o operation, err error) {
	j.queue, o.Partition = q, q.name
	q.mu.Lock()
	w, unstarted, err := q.window, q.unstarted, q.dropped
	if w != nil {
		q.claim.Sequence++
		j.changes, j.pages = w.changes, w.encode()
		o.Claim, o.Pages = q.claim, j.pages.since(q.pages)
		if !q.posting {
			j.letters = w.letters(maxLetters)
		}
	}
	q.mu.Unlock()
	if w == nil && err == nil {
		if o.Open, o.Claim.LeaderEpoch = true, int64(q.reign); unstarted {
			if o.Start, err = q.findStart(); err == nil {
				err = createGroup()
			}
		}
	}
	return j, o, err
}

// findStart applies share.auto.offset.reset.
func (q *queue) findStart() (*int64, error) {
	d, timestamp := q.delivery(), int64(replication.Latest)
	if d.Reset.Earliest {
		timestamp = replication.Earliest
	} else if d.Reset.ByAge {
		timestamp = max(time.Now().Add(-d.Reset.Age).UnixMilli(), 0)
	}
	// The end is asked for first, so that a record that comes meanwhile is not passed over.
	end, endErr := q.partition.FindOffset(replication.Latest, engine.NoEpoch, d.ReadCommitted)
	match, err := q.partition.FindOffset(timestamp, engine.NoEpoch, d.ReadCommitted)
	if err == nil && match == engine.NoMatch {
		match, err = end, endErr
	}
	return &match.Offset, err
}

// conclude takes in the outcome of a load or a save.
func (j job) conclude(out outcome, err error) {
	s := j.service
	if errors.Is(err, kerr.FencedStateEpoch) { // whoever still wants the queue loads it again
		s.mu.Lock()
		defer s.mu.Unlock()
		j.mu.Lock()
		defer j.mu.Unlock()
		j.drop(refusal.New(kerr.NotLeaderForPartition, "%v", err))
		return
	}
	j.mu.Lock()
	if err == nil && j.window == nil {
		err = j.load(out)
	} else if err == nil {
		j.saved, j.storage.pages = j.changes, j.pages
	}
	switch j.failure = err; {
	case j.dropped != nil:
	case err != nil:
		if !kerr.IsRetriable(err) {
			s.complaints.Do(func() {
				s.log.Warn("cannot keep a share group's state", "group", j.id, "partition", j.partition.Name(), "error", err)
			})
		}
		j.storage.pages, j.retryDelay = nil, min(max(2*j.retryDelay, minRetryDelay), maxRetryDelay)
		time.AfterFunc(j.retryDelay, j.retry)
	default:
		j.busy, j.retryDelay = false, 0
		if j.list(); len(j.letters) > 0 {
			j.posting = true
			s.spawn(func() { j.post(j.letters) })
		}
	}
	j.wakeAwaiting()
	idle := j.idle()
	j.mu.Unlock()
	if idle {
		j.retire(0)
	}
}

func (q *queue) retry() {
	q.mu.Lock()
	q.busy = false
	q.list()
	q.mu.Unlock()
	q.save()
}

// load is called under the lock.
func (q *queue) load(out outcome) error {
	if q.unstarted = len(out.Pages) == 0; q.unstarted || q.dropped != nil {
		return nil
	}
	w, err := out.Pages.decode()
	log := replication.EpochEnd{End: never}
	if err == nil && w.logEpoch >= 0 {
		log, err = q.partition.EpochEnd(w.logEpoch, engine.NoEpoch)
	}
	if err != nil || log.End < 0 {
		return cmp.Or(err, replication.ErrNotLeader) // the window has seen a later epoch than this broker
	}
	w.takeOver(log.End, q.delivery(), q.service.millis(time.Now()))
	if w.dying() > 0 { // dead letters follow a save
		w.changes++
	}
	// A window that has only a start is tied to the log before it is used, so that it follows a truncation too.
	if tail, _, err := q.partition.Tail(); w.logEpoch < 0 && err == nil && w.end <= tail.End {
		w.changes++
		w.logEpoch, q.checked = tail.LeaderEpoch, w.changes
	}
	q.window, q.claim, q.pages = w, out.Claim, out.Pages
	q.pursue()
	return nil
}
