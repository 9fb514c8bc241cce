package share

import (
	"container/list"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication"
)

const (
	// The epochs of the requests that open and close a session.
	openingEpoch, closingEpoch = 0, -1
	// maxSessionEntries bounds the partitions of one session, and maxEntries those of all.
	maxSessionEntries, maxEntries = 50_000, 1_000_000
	// maxClientSessions keeps one connection from taking all of the broker's sessions, or all entries. A consumer needs one.
	maxClientSessions = 16
)

// A Client is one connection. The sessions that it has opened end with it.
type Client struct {
	// Wake has the client's call continued. It must not block.
	Wake func()
	// Find returns this broker's replica of a partition, if the client may read it. Only a call's own turns use it.
	Find func(Partition) (*replication.Partition, error)

	sessions map[*session]struct{} // guarded by the service's lock
}

type sessionKey struct{ group, member string }

// A session is one member's dealings with this broker. It is the holder of the member's locks.
type session struct {
	*group
	key    sessionKey
	holder uint64
	owner  *Client // guarded by the service's lock
	news   news

	mu      sync.Mutex
	epoch   int32 // of the next request
	closed  bool
	entries map[Partition]*entry
	// active are the entries that may have records, or an error. The others stand in their queue's line.
	active []*entry
	// fetching is the request that listens to the news, if any.
	fetching *Call
	// shortWait is for the next fetch that has to hurry. An acknowledgement resets it.
	shortWait time.Duration
}

// An entry is a partition of a session, and is guarded by its lock.
type entry struct {
	name   Partition
	news   *news
	queue  *queue // nil until it is needed
	active bool
	// wanted is false for a partition that is not fetched from, but in which the session may hold records.
	wanted bool

	// These are guarded by the lock of the queue's line.
	place *list.Element
	woken bool
}

func (se *session) activate(e *entry) {
	if e.wanted && !e.active {
		e.active, se.active = true, append(se.active, e)
	}
}

// findSession returns a member's session. If opener is set it makes one if need be, and has it end with that client.
func (s *Service) findSession(key sessionKey, opener *Client) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	se := s.sessions[key]
	switch {
	case se == nil && opener == nil:
		return nil, kerr.ShareSessionNotFound
	case opener != nil && len(opener.sessions) >= maxClientSessions && (se == nil || se.owner != opener):
		return nil, refusal.New(kerr.ShareSessionLimitReached, "a connection may have %d share sessions", maxClientSessions)
	case se == nil && len(s.sessions) >= s.settings.Shares.MaxSessions:
		return nil, refusal.New(kerr.ShareSessionLimitReached, "the broker has group.share.max.share.sessions (%d)", len(s.sessions))
	case se == nil:
		g := s.groups[key.group]
		if g == nil {
			g = &group{service: s, id: key.group, queues: map[Partition]*queue{}}
			s.groups[key.group] = g
		}
		g.sessions++
		se = &session{group: g, key: key, holder: s.tickets.Add(1), entries: map[Partition]*entry{}}
		s.sessions[key] = se
	case opener != nil:
		delete(se.owner.sessions, se)
	}
	if opener != nil {
		if se.owner = opener; opener.sessions == nil {
			opener.sessions = map[*session]struct{}{}
		}
		opener.sessions[se] = struct{}{}
	}
	return se, nil
}

// advance checks a request's epoch. A session that is opened again starts without partitions, but as in
// Kafka its member keeps its records.
func (se *session) advance(epoch int32) error {
	switch {
	case se.closed:
		return kerr.ShareSessionNotFound
	case epoch == openingEpoch:
		se.hush() // while the entries still have the lines that are owed a nudge
		for name := range se.entries {
			se.forget(name)
		}
	case epoch != closingEpoch && epoch != se.epoch:
		return kerr.InvalidShareSessionEpoch
	}
	se.epoch = max(epoch, 0)%math.MaxInt32 + 1
	return nil
}

// entryOf makes an entry if there is none.
func (se *session) entryOf(name Partition) (*entry, error) {
	e := se.entries[name]
	if e == nil {
		if len(se.entries) >= maxSessionEntries || se.service.entries.Load() >= maxEntries {
			return nil, refusal.New(kerr.ShareSessionLimitReached, "a share session may have %d partitions, and all together %d", maxSessionEntries, maxEntries)
		}
		e = &entry{name: name, news: &se.news}
		se.entries[name] = e
		se.service.entries.Add(1)
	}
	return e, nil
}

// attach gives an entry its queue, or a new one if that has been dropped.
func (se *session) attach(e *entry, partition *replication.Partition) (err error) {
	if e.queue != nil && e.queue.ctx.Err() != nil {
		e.detach()
	}
	if e.queue == nil {
		e.queue, err = se.use(e.name, partition)
	}
	return err
}

func (e *entry) detach() {
	if q := e.queue; q != nil {
		q.line.leave(e)
		q.retire(1)
		e.queue = nil
	}
}

// forget stops fetching from a partition. Its entry stays while the session holds records there.
func (se *session) forget(name Partition) {
	e := se.entries[name]
	if e == nil {
		return
	}
	var holds bool
	if e.wanted = false; e.queue != nil {
		e.queue.line.leave(e)
		e.queue.edit(func(w *window) { holds = w.holds(se.holder) })
	}
	if !holds {
		e.detach()
		delete(se.entries, name)
		se.service.entries.Add(-1)
	}
}

// sweep takes the forgotten entries out of the active ones. A search does so too, but a client need never ask for one.
func (se *session) sweep() {
	se.active = slices.DeleteFunc(se.active, func(e *entry) bool {
		e.active = e.wanted
		return !e.wanted
	})
}

// close ends the session and its locks. The caller holds its lock.
func (se *session) close(orderly bool, now time.Time) {
	if se.closed {
		return
	}
	s := se.service
	se.closed = true
	se.hush()
	for name, e := range se.entries {
		if e.queue != nil {
			e.queue.edit(func(w *window) { w.leave(se.holder, orderly, se.delivery(), s.millis(now)) })
		}
		se.forget(name)
	}
	se.save()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, se.key)
	delete(se.owner.sessions, se)
	se.sessions--
	se.forgetIfIdle()
}

// Disconnect ends a client's call, if it has one, and its sessions. It does not block.
func (s *Service) Disconnect(client *Client, pending *Call) {
	s.spawn(func() {
		if pending != nil {
			pending.abandon()
		}
		s.mu.Lock()
		sessions := slices.Collect(maps.Keys(client.sessions))
		s.mu.Unlock()
		for _, se := range sessions {
			se.mu.Lock()
			s.mu.Lock()
			ours := se.owner == client // its member may have come back on a new connection
			s.mu.Unlock()
			if ours {
				se.close(false, time.Now())
			}
			se.mu.Unlock()
		}
	})
}
