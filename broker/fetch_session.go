package broker

import (
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire"
)

const (
	// Session epochs that stand for a full request: one that opens a session, or wants none.
	openingEpoch = 0
	finalEpoch   = -1
	// sessionIdle is how long a session is safe from eviction after its last use.
	sessionIdle = 2 * time.Minute
	// maxSessionBytes bounds what all sessions together remember, and again what the fetches hold
	// that wait without one, apart from those within freeWaitBytes. An entry counts for
	// fetchEntryBytes and its topic's name, which need not be a valid one.
	maxSessionBytes = 256 << 20
	freeWaitBytes   = 16 << 10
	fetchEntryBytes = 256
)

type partitionKey struct {
	topic   string
	topicID meta.TopicID
	index   int32
}

func (k partitionKey) bytes() int64 { return fetchEntryBytes + int64(len(k.topic)) }

// marks are the offsets that a reply has for each partition.
type marks struct{ watermark, stable, start int64 }

func marksOf(p *wire.FetchPartition) marks {
	return marks{p.HighWatermark, p.LastStableOffset, p.LogStartOffset}
}

// A fetchEntry is what a reader wants of one partition, and what it was last told.
type fetchEntry struct {
	partitionKey
	want              replication.Fetch
	told              marks
	watch             replication.Watch
	active, forgotten bool
}

// A fetchSession is the partitions of one reader. Only the active ones are looked at by a
// fetch; the others have nothing new, and wait for their watch. So a fetch costs as much as
// has changed, however many partitions the session has. A request without a session gets
// one that lasts as long as it does.
type fetchSession struct {
	id      int32  // 0 if it is not kept
	owner   string // the only principal that can use it
	byID    bool   // topics go by id
	usedAt  atomic.Int64
	counted *atomic.Int64 // the sum that its bytes are part of, if any

	// mu is held during reads, which may block, so event loops only try it.
	mu      sync.Mutex
	epoch   int32 // of the next request
	closed  bool
	stable  bool  // its reader sees only what is below the last stable offset
	bytes   int64 // of the entries
	entries map[partitionKey]*fetchEntry
	active  []*fetchEntry

	news replication.News[*fetchEntry] // wakes the connection whose fetch is waiting
}

// update takes in the partitions that a request adds, changes or forgets.
func (s *fetchSession) update(req *kmsg.FetchRequest) (grown bool) {
	if stable := req.IsolationLevel == readCommitted; stable != s.stable {
		s.stable = stable
		for _, e := range s.entries {
			s.activate(e)
		}
	}
	before := s.bytes
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			key := partitionKey{t.Topic, t.TopicID, p.Partition}
			e := s.entries[key]
			if e == nil {
				e = &fetchEntry{partitionKey: key, told: marks{-1, -1, -1}}
				e.watch.Notify = func() { s.news.Add(e) }
				s.entries[key] = e
				s.bytes += key.bytes()
			}
			e.want = replication.Fetch{
				Offset: p.FetchOffset, LastEpoch: p.LastFetchedEpoch, MaxBytes: int64(p.PartitionMaxBytes),
				KnownEpoch: max(p.CurrentLeaderEpoch, -1), // in a Fetch alone, Kafka takes any negative epoch for none
			}
			s.activate(e)
		}
	}
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			if e := s.entries[partitionKey{t.Topic, t.TopicID, index}]; e != nil && req.SessionEpoch > openingEpoch {
				e.forgotten = true
				e.watch.Cancel()
				delete(s.entries, e.partitionKey)
				s.bytes -= e.bytes()
			}
		}
	}
	if s.counted != nil {
		s.counted.Add(s.bytes - before)
	}
	return s.bytes > before
}

func (s *fetchSession) activate(e *fetchEntry) {
	if !e.active {
		e.active, s.active = true, append(s.active, e)
	}
}

// listen activates the entries that have news, and has wake called when there is more.
func (s *fetchSession) listen(wake func()) { s.news.Drain(s.activate, wake) }

// close releases the session's watches, and wakes a fetch that waits in it. It does not block.
func (s *fetchSession) close() {
	if s.mu.TryLock() {
		defer s.mu.Unlock()
		s.release()
		return
	}
	go func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.release()
	}()
}

// release is close for a caller that holds the lock. It may be repeated.
func (s *fetchSession) release() {
	for _, e := range s.entries {
		e.watch.Cancel()
	}
	if s.counted != nil {
		s.counted.Add(-s.bytes)
	}
	s.closed, s.bytes, s.entries, s.active = true, 0, nil, nil
	s.news.Wake()
}

// fetchSessions is the sessions that a broker keeps between requests.
type fetchSessions struct {
	slots        int
	bytes        atomic.Int64
	waitingBytes atomic.Int64 // of the sessions that are not kept

	mu      sync.RWMutex
	byID    map[int32]*fetchSession
	sweptAt time.Time // when idle ones were last looked for
}

// find returns the session that a request continues, or a new one for a full request.
func (c *fetchSessions) find(req *kmsg.FetchRequest, principal string, now time.Time) (*fetchSession, error) {
	if req.SessionEpoch != openingEpoch && req.SessionEpoch != finalEpoch {
		c.mu.RLock()
		defer c.mu.RUnlock()
		if s := c.byID[req.SessionID]; s != nil && s.owner == principal {
			s.usedAt.Store(now.UnixMilli())
			return s, nil
		}
		return nil, kerr.FetchSessionIDNotFound
	}

	s := &fetchSession{owner: principal, byID: req.Version >= 13, epoch: req.SessionEpoch, entries: map[partitionKey]*fetchEntry{}}
	s.usedAt.Store(now.UnixMilli())
	c.remove(req.SessionID, principal)
	if req.SessionEpoch == openingEpoch && len(req.Topics) > 0 {
		c.add(s, now)
	}
	return s, nil
}

func (c *fetchSessions) overfull() bool { return c.bytes.Load() > maxSessionBytes }

// letWait says whether there is memory for a fetch to wait in s, whose lock the caller holds.
func (c *fetchSessions) letWait(s *fetchSession) bool {
	if s.counted != nil || s.bytes <= freeWaitBytes {
		return true
	}
	s.counted = &c.waitingBytes
	return c.waitingBytes.Add(s.bytes) <= maxSessionBytes
}

// add keeps a session and gives it its id, if there is room or idle ones can make some.
func (c *fetchSessions) add(s *fetchSession, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	full := func() bool { return len(c.byID) >= c.slots || c.overfull() }
	if full() && now.Sub(c.sweptAt) >= time.Second {
		c.sweptAt = now
		for id, old := range c.byID {
			if now.Sub(time.UnixMilli(old.usedAt.Load())) > sessionIdle {
				delete(c.byID, id)
				old.close()
			}
		}
	}
	if full() {
		return
	}
	for s.id == 0 || c.byID[s.id] != nil {
		s.id = rand.Int32N(math.MaxInt32)
	}
	c.byID[s.id], s.counted = s, &c.bytes
}

func (c *fetchSessions) remove(id int32, principal string) {
	if id == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.byID[id]; s != nil && s.owner == principal {
		delete(c.byID, id)
		s.close()
	}
}
