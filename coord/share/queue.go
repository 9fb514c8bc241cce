package share

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/weir-mq/weir/replication"
)

// A queue is a group's window in a partition, for one reign of its leader. It is kept while a session
// uses it or it has work to finish.
type queue struct {
	*group
	name      Partition
	partition *replication.Partition
	reign     int32
	ctx       context.Context // ends when it is dropped
	cancel    context.CancelFunc
	line      line

	// reading lets one request at a time read the log, so that no two read the same records.
	reading sync.Mutex
	watch   replication.Watch

	mu      sync.Mutex
	users   int
	window  *window // nil until it is loaded
	dropped error
	timer   *time.Timer
	timerMs int64
	storage
	posting bool // dead letters are on their way
}

// use returns the group's queue in a partition that this broker leads, and counts the caller among its users.
func (g *group) use(name Partition, partition *replication.Partition) (*queue, error) {
	s := g.service
	s.mu.Lock()
	defer s.mu.Unlock()
	q := g.queues[name]
	if q == nil {
		// Follow looks at the queues after the roles have changed, and under this lock, so it misses none.
		reign, leading := partition.Reign()
		if !leading || s.ctx.Err() != nil {
			return nil, replication.ErrNotLeader
		}
		q = &queue{group: g, name: name, partition: partition, reign: reign, timerMs: never}
		q.ctx, q.cancel = context.WithCancel(s.ctx)
		q.watch.Notify = q.line.nudge
		q.awaiting = map[*Client]struct{}{}
		g.queues[name] = q
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.users++; q.window != nil {
		// A group's state is reset or deleted only while it has no members, and without a word to its
		// leaders. So each newcomer has the claim checked, by a save that may well be empty.
		q.window.changes++
		q.checked = q.window.changes
	}
	q.list()
	return q, nil
}

func (q *queue) reigns() bool {
	reign, leading := q.partition.Reign()
	return leading && reign == q.reign
}

// retire drops the queue if nothing needs it, after a number of its users have gone.
func (q *queue) retire(leaving int) {
	q.service.mu.Lock()
	defer q.service.mu.Unlock()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.users -= leaving; q.idle() {
		q.drop(replication.ErrNotLeader)
	}
}

func (q *queue) idle() bool {
	w := q.window
	return q.users == 0 && (w == nil || w.held()+w.dying() == 0 && w.changes == q.saved)
}

// drop ends the queue, and lets go of all that wait for it. The caller holds its lock and the service's.
func (q *queue) drop(why error) {
	if q.dropped != nil {
		return
	}
	q.dropped = why
	q.cancel()
	if q.timer != nil {
		q.timer.Stop()
	}
	q.wakeAwaiting()
	q.line.disband()
	q.service.spawn(func() {
		q.reading.Lock()
		defer q.reading.Unlock()
		q.watch.Cancel()
	})
	delete(q.queues, q.name)
	q.forgetIfIdle()
}

// edit runs a rule on the window, if that is loaded and has not been dropped, and sees to what follows. The
// caller then starts the group's saver, once it has made all the changes that are to share a write.
func (q *queue) edit(rule func(*window)) (done bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.window == nil || q.dropped != nil {
		return false
	}
	rule(q.window)
	q.pursue()
	return true
}

// pursue acts on the window's changes. The caller holds the lock.
func (q *queue) pursue() {
	w := q.window
	if q.list(); w.stirred {
		w.stirred = false
		q.line.nudge()
	}
	if w.wakeMs < q.timerMs {
		q.timerMs = w.wakeMs
		wait := time.Duration(w.wakeMs-q.service.millis(time.Now())) * time.Millisecond
		if q.timer == nil {
			q.timer = time.AfterFunc(wait, q.tick)
		} else {
			q.timer.Reset(wait)
		}
	}
}

func (q *queue) tick() {
	q.edit(func(w *window) {
		q.timerMs = never
		w.tick(q.delivery(), q.service.millis(time.Now()))
	})
	q.save()
}

// A line is the sessions that want to hear of a queue's records. News wakes only the first whose request
// is waiting. If that one may have left some, it nudges the line again. So a record wakes two
// members, however many wait, and they take turns.
type line struct {
	mu      sync.Mutex
	entries list.List
}

// join comes before an entry looks for records, so that it misses no news. One that has been woken keeps its turn.
func (l *line) join(e *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.place == nil && e.woken {
		e.place = l.entries.PushFront(e)
	} else if e.place == nil {
		e.place = l.entries.PushBack(e)
	}
}

func (l *line) leave(e *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.woken = false; e.place != nil {
		l.entries.Remove(e.place)
		e.place = nil
	}
}

func (l *line) nudge()   { l.tell(false) }
func (l *line) disband() { l.tell(true) }

func (l *line) tell(all bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.entries.Len() > 0 {
		e := l.entries.Remove(l.entries.Front()).(*entry)
		if e.place, e.woken = nil, e.news.add(e); e.woken && !all {
			return
		}
	}
}
