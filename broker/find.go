package broker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/quota"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/wire"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// findTurnWait is how long a request waits for its turn. Then it gets an empty page, and asks again.
	findTurnWait = 2 * time.Second
	// foundOverhead is what a record and each of its headers count for, beside their bytes.
	foundOverhead = 32
)

// serveFind serves Weir's own API for searches. It needs the right to read the topic, and what it
// returns counts as consumed.
func (s *session) serveFind(t *netpoll.Turn, header wire.Header, body []byte, now time.Time) error {
	switch {
	case !s.login.open(now):
		return s.errNoLogin(header.Key)
	case len(body) > find.MaxRequestBytes:
		return fmt.Errorf("a search request may have %d bytes, not %d", find.MaxRequestBytes, len(body))
	case !t.MayBlock:
		return errBlock
	}
	var req find.Request
	if err := wire.Decode(&req, header.Version, body); err != nil {
		return err
	}
	var meter *quota.Meter
	if !s.fromBroker(header.ClientID) { // a broker charges its own HTTP client
		var err error
		if meter, err = s.meterOf(&s.quotas.consume, quota.Consume, header.ClientID, now); err != nil {
			return err
		}
	}
	resp := s.broker.findPage(s.broker.ctx, s.access.findTopic(acl.Read, req.Topic, [16]byte{}, false), &req, meter)
	resp.ThrottleMs = s.charge(meter, foundBytes(resp), time.Now())
	t.Out.Commit(wire.AppendResponse(t.Out.Buffer(), header.CorrelationID, resp))
	return nil
}

// A page is a response in the making.
type page struct {
	find.Response
	filter *find.Filter
	turn   *engine.SearchTurn
	// What there is still room for.
	records, bytes, largest int64
}

func (p *page) full() bool { return p.records <= 0 || p.bytes <= 0 || p.Needs > 0 }

// findPage moves a request's cursors on, for one turn. The meter may be nil.
func (b *Broker) findPage(ctx context.Context, topic topicRef, req *find.Request, meter *quota.Meter) *find.Response {
	p := &page{filter: &req.Filter, records: int64(req.MaxRecords), bytes: meter.Trim(find.PageBytes), largest: max(int64(req.Largest), find.PageBytes)}
	if topic.topic != nil {
		ctx, cancel := context.WithTimeout(ctx, findTurnWait)
		defer cancel()
		var err error
		if p.turn, err = b.store.AwaitSearchTurn(ctx); err != nil {
			return &p.Response
		}
		defer p.turn.End()
		p.TopicID = topic.topic.ID[:]
	}
	for _, cursor := range req.Cursors {
		if p.full() || p.turn != nil && p.turn.Over() {
			break
		}
		part := find.Part{Cursor: cursor}
		if err := p.search(topic, &part); err != nil {
			// The client tries again from its own cursor. Damage is final, and what precedes it is sound.
			if part.Err = err; !errors.Is(err, kerr.CorruptMessage) && !errors.Is(err, kerr.MessageTooLarge) {
				part.Records = nil
			}
		}
		p.Parts = append(p.Parts, part)
	}
	return &p.Response
}

func (p *page) search(topic topicRef, part *find.Part) error {
	partition, err := topic.partition(part.Partition)
	if err != nil {
		return err
	}
	start, end, err := partition.Searchable()
	if err != nil {
		return err
	}
	part.LogStart, part.From, part.To = start, max(part.From, start), min(part.To, end)
	var refused error
	q := engine.Search{From: part.From, To: part.To, SinceMs: p.filter.SinceMs, Key: p.filter.Key}
	next, err := partition.Search(p.turn, q, func(b record.Batch) bool {
		refused = p.take(b, part)
		return refused == nil && !p.full()
	})
	if !p.full() {
		part.From = next
	}
	return cmp.Or(refused, err)
}

// take adds a batch's matches while there is room, and moves the part's From past them.
func (p *page) take(b record.Batch, part *find.Part) error {
	p.Scanned += int64(b.Count())
	for r, err := range p.filter.Matches(b) {
		switch {
		case err != nil:
			return refusal.New(kerr.CorruptMessage, "the batch at offset %d cannot be read: %v", b.BaseOffset(), err)
		case r.Offset < part.From || r.Offset >= part.To:
		case part.Counts:
			part.Count++
		case sizeOf(r) > find.MaxRecordBytes:
			return refusal.New(kerr.MessageTooLarge, "the record at offset %d matches, but is over %d MiB: consume it instead", r.Offset, find.MaxRecordBytes>>20)
		case sizeOf(r) > p.largest:
			p.Needs, part.From = int32(sizeOf(r)), r.Offset
			return nil
		default:
			r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
			for i, h := range r.Headers {
				r.Headers[i].Value = bytes.Clone(h.Value)
			}
			part.Records, part.From = append(part.Records, r), r.Offset+1
			if p.records, p.bytes = p.records-1, p.bytes-sizeOf(r); p.full() {
				return nil
			}
		}
	}
	return nil
}

func sizeOf(r record.Record) int64 {
	size := foundOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += foundOverhead + len(h.Key) + len(h.Value)
	}
	return int64(size)
}

func foundBytes(resp *find.Response) (total int64) {
	for _, part := range resp.Parts {
		for _, r := range part.Records {
			total += sizeOf(r)
		}
	}
	return total
}
