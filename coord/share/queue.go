package share

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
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

// loaded says whether the window can be used, and with checked whether that is known to be the store's.
// If not and there is no error, the client will be woken.
func (q *queue) loaded(client *Client, checked bool) (bool, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.dropped != nil:
		return false, q.dropped
	case q.window != nil && (!checked || q.saved >= q.checked):
		return true, nil
	case q.failure != nil && (!kerr.IsRetriable(q.failure) || refusal.Code(q.failure) == kerr.NotLeaderForPartition.Code):
		return false, q.failure
	}
	q.awaiting[client] = struct{}{}
	return false, nil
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
