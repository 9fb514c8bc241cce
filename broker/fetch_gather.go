package broker

import (
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/filerange"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire"
)

// maxCopiedBytes bounds the records that are copied into one reply, and not sent from their files.
const maxCopiedBytes = 1 << 20

// A gathering is one attempt at the reply to a fetch.
type gathering struct {
	broker   *Broker
	reader   *session
	fetch    *fetch
	mayBlock bool

	resp    wire.FetchResponse
	entries []*fetchEntry // of resp.Partitions
	copied  []byte
	bytes   int64
	// urgent says that waiting would not help: there is an error, or more than fits.
	urgent bool
	// starved are the entries whose records did not fit at all.
	starved []*fetchEntry
}

var gatherings = sync.Pool{New: func() any { return new(gathering) }}

func newGathering(s *session, f *fetch, mayBlock bool) *gathering {
	g := gatherings.Get().(*gathering)
	g.broker, g.reader, g.fetch, g.mayBlock = s.broker, s, f, mayBlock
	return g
}

func (g *gathering) recycle() {
	for _, p := range g.resp.Partitions {
		p.Range.Release()
	}
	if len(g.entries)+len(g.starved) > maxPooledEntries || cap(g.copied) > 2*maxCopiedBytes {
		return
	}
	clear(g.resp.Partitions)
	clear(g.entries)
	clear(g.starved)
	*g = gathering{
		resp: wire.FetchResponse{Partitions: g.resp.Partitions[:0]}, entries: g.entries[:0], copied: g.copied[:0], starved: g.starved[:0],
	}
	gatherings.Put(g)
}

// gather reads the session's active entries. Those with nothing to tell go back to waiting.
func (g *gathering) gather() (err error) {
	session := g.fetch.session
	session.active = slices.DeleteFunc(session.active, func(e *fetchEntry) bool {
		if err == nil && !e.forgotten {
			e.active, err = g.read(e)
		}
		return e.forgotten || !e.active
	})
	return err
}

// read adds one partition to the reply, and says whether it has to be looked at again.
func (g *gathering) read(e *fetchEntry) (active bool, err error) {
	req := g.fetch.req
	// When descriptors run short, a reply holds on to none: it carries only what it can copy.
	scarce := g.broker.store.FilesScarce()
	room := int64(min(int(req.MaxBytes), g.broker.settings.FetchMaxBytes)) - g.bytes
	if scarce {
		room = min(room, int64(maxCopiedBytes-len(g.copied)))
	}
	want := e.want
	want.Stable = g.fetch.session.stable
	want.MaxBytes, want.AtLeastOne, want.MayBlock = max(min(want.MaxBytes, room), 0), g.bytes == 0, g.mayBlock

	fetched, err := g.fetchPartition(e, want)
	if errors.Is(err, engine.ErrWouldBlock) {
		return true, errBlock
	}
	out := wire.FetchPartition{
		Topic: e.topic, TopicID: e.topicID, Index: e.index, Range: fetched.Range,
		HighWatermark: fetched.HighWatermark, LastStableOffset: fetched.LastStable, LogStartOffset: fetched.LogStart,
		DivergingEpoch: -1, DivergingEnd: -1, LeaderID: -1, LeaderEpoch: -1,
	}
	switch {
	case err != nil:
		out.ErrorCode, out.HighWatermark, out.LastStableOffset, out.LogStartOffset = errorCodeFor(err, req.Version >= 6), -1, -1, -1
		ref := g.broker.findTopic(e.topic, e.topicID, g.fetch.session.byID)
		out.LeaderID, out.LeaderEpoch = g.reader.leaderHint(out.ErrorCode, ref, e.index, &g.resp.Endpoints)
	case fetched.Diverging != nil:
		out.DivergingEpoch, out.DivergingEnd = fetched.Diverging.Epoch, fetched.Diverging.End
	case want.Stable:
		out.Aborted = make([]wire.AbortedTxn, len(fetched.Aborted))
		for i, aborted := range fetched.Aborted {
			out.Aborted[i] = wire.AbortedTxn(aborted)
		}
	}
	if scarce {
		g.copyRange(&out)
	}
	g.bytes += fetched.Length
	g.urgent = g.urgent || fetched.More || failed(&out)
	if fetched.More && fetched.Length == 0 {
		g.starved = append(g.starved, e)
	}

	news := fetched.Length > 0 || failed(&out) || marksOf(&out) != e.told
	if news || !g.fetch.incremental() {
		g.resp.Partitions, g.entries = append(g.resp.Partitions, out), append(g.entries, e)
		return true, nil
	}
	return fetched.More, nil
}

func failed(p *wire.FetchPartition) bool { return p.ErrorCode != 0 || p.DivergingEnd >= 0 }

func (g *gathering) fetchPartition(e *fetchEntry, want replication.Fetch) (replication.Fetched, error) {
	if g.fetch.req.Version < minFetchVersion {
		return replication.Fetched{}, kerr.UnsupportedVersion
	}
	partition, err := g.reader.access.findTopic(acl.Read, e.topic, e.topicID, g.fetch.session.byID).partition(e.index)
	if err != nil {
		return replication.Fetched{}, err
	}
	return partition.Fetch(want, &e.watch)
}

// copyRange reads a partition's range into memory.
func (g *gathering) copyRange(p *wire.FetchPartition) {
	if p.Range.Length == 0 {
		return
	}
	start := len(g.copied)
	var err error
	g.copied, err = p.Range.AppendTo(g.copied)
	if p.Range, p.Records = (filerange.Range{}), g.copied[start:]; err != nil {
		g.broker.complaints.Do(func() { g.broker.log.Error("cannot read records", "error", err) })
		p.Records, p.ErrorCode = nil, errorCodeFor(kerr.KafkaStorageError, g.fetch.req.Version >= 6)
	}
}

// send queues the reply, and notes in the session what the reader now knows.
func (g *gathering) send(out *netpoll.Output) {
	// Entries that got nothing for want of room go first next time, so that none starves.
	session := g.fetch.session
	for _, e := range session.active {
		e.active = false
	}
	session.active = session.active[:0]
	for _, e := range g.starved {
		session.activate(e)
	}
	for i, e := range g.entries {
		p := &g.resp.Partitions[i]
		if p.Range.Length <= filerange.CopyBytes && len(g.copied) < maxCopiedBytes {
			g.copyRange(p)
		}
		e.told = marksOf(p)
		if p.Range.Length > 0 || len(p.Records) > 0 || failed(p) {
			session.activate(e)
		}
	}
	if !session.closed {
		g.resp.SessionID = session.id
	}
	g.resp.Send(out, g.fetch.correlationID, g.fetch.req.Version)
	clear(g.resp.Partitions) // out owns the ranges now
}
