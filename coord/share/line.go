package share

import (
	"container/list"
	"sync"
)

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

// news is the entries that their lines have called.
type news struct {
	mu      sync.Mutex
	entries []*entry
	wake    func()
}

// add returns false if no request will act on it now.
func (n *news) add(e *entry) (heard bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.entries = append(n.entries, e); n.wake != nil {
		n.wake()
	}
	return n.wake != nil
}

// listen makes the news active and appends it to called. From now on wake, unless nil, is told of more.
func (se *session) listen(wake func(), called []*entry) []*entry {
	n := &se.news
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range n.entries {
		se.activate(e)
	}
	called = append(called, n.entries...)
	clear(n.entries)
	n.entries, n.wake = n.entries[:0], wake
	return called
}
