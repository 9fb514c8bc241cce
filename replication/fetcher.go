package replication

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/coder"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/replication/rules"
)

const (
	// The pause after a failed connection grows by redialDelay each time, up to lastingFailures
	// times. Only then is it logged: a leader that has just died is not news.
	redialDelay     = 25 * time.Millisecond
	lastingFailures = 20
	// silenceTimeout ends a stream whose leader has gone silent, or has stopped reading.
	silenceTimeout = 10 * heartbeat
	// maxReportsPerRequest keeps a request well under the size that a broker takes.
	maxReportsPerRequest = 8192
)

// A fetcher is the follower's end of the stream from one leader, for all partitions that
// this broker copies from it.
type fetcher struct {
	manager *Manager
	leader  int32
	pace    pace
	changed chan struct{} // there are reports to send

	sendMu  sync.Mutex
	batch   []*Partition
	request []byte

	mu         sync.Mutex
	partitions map[rules.ID]*Partition
	unreported map[rules.ID]*Partition
	// queue has the keys of unreported. To range over the map would cost as much as it has ever held.
	queue  []rules.ID
	stream stream
	hangUp context.CancelFunc

	// The rest belongs to the receiving goroutine.
	scratch []engine.Entry
	cuts    sync.WaitGroup // those of a reply go together, and so share their syncs
}

// A stream lasts as long as these stay the same.
type stream struct {
	self   rules.Peer
	leader Broker
}

func newFetcher(m *Manager, leader int32) *fetcher {
	return &fetcher{
		manager: m, leader: leader, changed: make(chan struct{}, 1),
		partitions: map[rules.ID]*Partition{}, unreported: map[rules.ID]*Partition{},
	}
}

func (f *fetcher) add(p *Partition) {
	f.mu.Lock()
	f.partitions[p.id] = p
	f.mu.Unlock()
	f.report(p)
}

func (f *fetcher) remove(p *Partition) {
	f.mu.Lock()
	delete(f.partitions, p.id)
	f.mu.Unlock()
	f.report(p)
}

// report has the leader told of a replica's marks soon.
func (f *fetcher) report(p *Partition) {
	f.note(p)
	signal(f.changed)
}

// note has the leader told of them with the next request.
func (f *fetcher) note(p *Partition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if current := f.partitions[p.id]; current != nil {
		p = current // p may be one that has been replaced
	}
	if f.unreported[p.id] == nil {
		f.queue = append(f.queue, p.id)
	}
	f.unreported[p.id] = p
}

// takeUnreported appends as many as one request has room for, and says whether any are left.
func (f *fetcher) takeUnreported(batch []*Partition) (_ []*Partition, more bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := min(len(f.queue), maxReportsPerRequest)
	for _, id := range f.queue[:n] {
		batch = append(batch, f.unreported[id])
		delete(f.unreported, id)
	}
	f.queue = slices.Delete(f.queue, 0, n)
	return batch, len(f.queue) > 0
}

func (f *fetcher) wantedStream() stream {
	c := f.manager.cluster.Load()
	return stream{c.Self, c.Brokers[f.leader]}
}

// review ends the stream if either broker has registered anew.
func (f *fetcher) review() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hangUp != nil && f.stream != f.wantedStream() {
		f.hangUp()
	}
}

func (f *fetcher) run() {
	m := f.manager
	for failing := 0; m.ctx.Err() == nil; {
		ctx, hangUp := context.WithCancel(m.ctx)
		f.mu.Lock()
		s, idle := f.wantedStream(), len(f.partitions) == 0
		f.stream, f.hangUp, f.unreported = s, hangUp, maps.Clone(f.partitions)
		f.queue = slices.Collect(maps.Keys(f.unreported))
		f.mu.Unlock()

		if idle {
			select {
			case <-f.changed:
			case <-ctx.Done():
			}
			hangUp()
			continue
		}
		replies, err := f.follow(ctx, s)
		if failing++; replies > 0 || ctx.Err() != nil {
			failing = 0
		} else if failing == lastingFailures {
			m.log.Warn("cannot fetch from a leader; will keep trying", "broker", f.leader, "error", err)
		}
		pause.For(ctx, time.Duration(min(failing, lastingFailures))*redialDelay) // a leader that is back ends it
		hangUp()
	}
}

// follow runs one connection until it fails, and returns how many replies it brought.
func (f *fetcher) follow(ctx context.Context, s stream) (replies int, err error) {
	conn, err := peer.Dial(ctx, s.leader.Endpoint)
	if err != nil {
		return 0, err
	}
	conn.Patience = silenceTimeout
	var reporter sync.WaitGroup
	ended := make(chan struct{})
	defer func() {
		close(ended)
		_ = conn.Close()
		reporter.Wait()
	}()
	// Syncs finish while a request waits at the leader, which needs to hear of them at once.
	reporter.Go(func() {
		for {
			select {
			case <-ended:
				return
			case <-f.changed:
				if f.send(conn, s.self, false) != nil {
					_ = conn.Close()
				}
			}
		}
	})

	for ; ; replies++ {
		err := f.send(conn, s.self, true)
		var reply []byte
		if err == nil {
			reply, err = conn.Receive()
		}
		if err == nil {
			err = f.apply(reply)
		}
		if err != nil {
			return replies, err
		}
	}
}

// send reports the replicas that have changed, and with want asks for records.
func (f *fetcher) send(conn *peer.Conn, self rules.Peer, want bool) error {
	f.sendMu.Lock()
	defer f.sendMu.Unlock()
	for more := true; more; {
		var request []byte
		if request, more = f.nextRequest(self, want); request == nil {
			return nil
		}
		if err := conn.Send(peer.Replicate, request); err != nil {
			return err
		}
	}
	return nil
}

// nextRequest returns nil if there is nothing to say. The caller holds sendMu until it is sent.
func (f *fetcher) nextRequest(self rules.Peer, want bool) (request []byte, more bool) {
	if f.batch, more = f.takeUnreported(f.batch[:0]); len(f.batch) == 0 && !want {
		return nil, false
	}
	// Read any earlier, the clock could take the report that ends a pause for one within it.
	now := time.Now()
	w, head := coder.Coder{Out: f.request[:0]}, requestHead{self, want && !more}
	head.code(&w)
	for _, p := range f.batch {
		entry := p.reportFor(f, now)
		entry.code(&w)
	}
	clear(f.batch)
	f.request = w.Out
	return f.request, more
}

// apply acts on a reply. Every partition in it is reported with the next request.
func (f *fetcher) apply(reply []byte) error {
	defer f.cuts.Wait()
	for r := coder.Reader(reply); r.More(); {
		var head replyEntry
		head.code(&r)
		records := r.Take(int(head.RecordBytes))
		if err := r.Err(); err != nil {
			return err
		}
		p := f.manager.replica(head.ID)
		if p == nil {
			continue
		}
		switch role, action := p.receive(f, head.Reply); action.Kind {
		case rules.Truncate, rules.Restart:
			f.manager.diskSlots <- struct{}{}
			f.cuts.Go(func() {
				p.cut(role, action)
				<-f.manager.diskSlots
				f.note(p)
			})
			continue
		case rules.Append:
			p.copyRecords(role, &head, records, &f.scratch)
			if len(records) == 0 {
				continue
			}
		case rules.Ignore:
		}
		f.note(p)
	}
	return nil
}
