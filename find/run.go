package find

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

// retryPause is the wait before leaders are looked up again.
const retryPause = 100 * time.Millisecond

var errLimit = errors.New("the limit has been reached")

// A Cluster is the way to a topic's brokers. Its methods are called from several goroutines.
type Cluster interface {
	// Leaders returns the leader of each of a topic's partitions, or -1.
	Leaders(ctx context.Context, topic string) ([]int32, error)
	Ask(ctx context.Context, broker int32, req *Request) (*Response, error)
}

// A Summary says how a search went.
type Summary struct {
	Found, Scanned int64 // records
	// Truncated says that the limit ended it, and there may be more.
	Truncated bool
}

// Run searches on all leaders at once, and gives emit each partition's records in order, one call at a time.
// It follows a partition to its next leader, and fails if for as long as patience none has answered.
func Run(ctx context.Context, c Cluster, q Query, patience time.Duration, emit func(partition int32, records []record.Record) error) (Summary, error) {
	r := &run{Query: q, cluster: c, emit: emit, answered: time.Now()}
	leaders, err := c.Leaders(ctx, q.Topic)
	if err == nil {
		err = r.plan(int32(len(leaders)))
	}
	for err == nil {
		if err = r.round(ctx, leaders); err != nil || len(r.left) == 0 {
			break
		}
		if time.Since(r.answered) > patience {
			return r.Summary, fmt.Errorf("partition %d cannot be searched: %w", r.left[0].Partition, r.left[0].err)
		}
		select {
		case <-ctx.Done():
			return r.Summary, ctx.Err()
		case <-time.After(retryPause):
		}
		if next, why := c.Leaders(ctx, q.Topic); why == nil {
			leaders = next
		} else if !mayPass(why) || errors.Is(why, kerr.UnknownTopicOrPartition) {
			err = why
		}
	}
	if errors.Is(err, errLimit) {
		r.Truncated, err = r.Truncated || len(r.left) > 0, nil
	}
	return r.Summary, err
}

// mayPass says that another try, perhaps at another broker, could succeed.
func mayPass(err error) bool {
	code, refused := errors.AsType[*kerr.Error](err)
	return !refused || code.Retriable && !errors.Is(code, kerr.CorruptMessage)
}

type run struct {
	Query
	cluster Cluster
	left    []*partition

	mu sync.Mutex // guards what follows
	Summary
	emit     func(int32, []record.Record) error
	answered time.Time // when a cursor last came back with no error
}

func (r *run) plan(partitions int32) error {
	for _, p := range r.Partitions {
		if p >= partitions {
			return refusal.New(kerr.InvalidRequest, "there is no partition %d: the last is %d", p, partitions-1)
		}
	}
	for p := range partitions {
		if r.Partitions == nil || slices.Contains(r.Partitions, p) {
			r.left = append(r.left, newPartition(p, &r.Query))
		}
	}
	return nil
}

// round takes each partition to its end, or to an error that may pass.
func (r *run) round(ctx context.Context, leaders []int32) error {
	byLeader := map[int32][]*partition{}
	for _, p := range r.left {
		if p.err = kerr.LeaderNotAvailable; int(p.Partition) < len(leaders) && leaders[p.Partition] >= 0 {
			p.err, byLeader[leaders[p.Partition]] = nil, append(byLeader[leaders[p.Partition]], p)
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	for leader, partitions := range byLeader {
		group.Go(func() error { return r.drain(groupCtx, leader, partitions) })
	}
	err := group.Wait()
	r.left = slices.DeleteFunc(r.left, func(p *partition) bool { return p.done })
	return err
}

func (r *run) drain(ctx context.Context, leader int32, partitions []*partition) error {
	for len(partitions) > 0 {
		req := &Request{Topic: r.Topic, Filter: r.Filter, MaxRecords: int32(min(r.room(), math.MaxInt32))}
		for _, p := range partitions[:min(len(partitions), MaxCursors)] {
			req.Cursors = append(req.Cursors, p.Cursor)
		}
		resp, err := r.cluster.Ask(ctx, leader, req)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && mayPass(err):
			for _, p := range partitions {
				p.err = err
			}
			return nil
		case err != nil:
			return err
		case len(resp.Parts) > len(req.Cursors):
			return fmt.Errorf("broker %d has answered for partitions that it was not asked about", leader)
		}
		if err := r.take(resp, partitions); err != nil {
			return err
		}
		partitions = slices.DeleteFunc(partitions, func(p *partition) bool { return p.done || p.err != nil })
	}
	return nil
}

// room returns how many more records are wanted.
func (r *run) room() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.Limit, math.MaxInt64) - r.Found
}

func (r *run) take(resp *Response, partitions []*partition) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	limit := cmp.Or(r.Limit, math.MaxInt64)
	r.Scanned += resp.Scanned
	for i, part := range resp.Parts {
		p, wanted := partitions[i], part.Records[:min(int64(len(part.Records)), limit-r.Found)]
		r.Found, r.Truncated = r.Found+int64(len(wanted)), r.Truncated || len(wanted) < len(part.Records)
		if len(wanted) > 0 {
			if err := r.emit(p.Partition, wanted); err != nil {
				return err
			}
		}
		if p.err = part.Err; p.err == nil {
			p.advance(&part, &r.Query)
			r.answered = time.Now()
		} else if !mayPass(p.err) && r.Found < limit {
			return fmt.Errorf("partition %d: %w", p.Partition, p.err)
		}
	}
	if r.Found == limit {
		return errLimit
	}
	return nil
}

// A partition is one partition's part in a run.
type partition struct {
	Cursor
	done bool
	err  error // why it waits for the next round

	// To find the last matches, the cursor counts them in ever wider windows, back from the end, and
	// then goes forward from the window that has the first. So no record is held, and they come in order.
	counting     bool
	window, end  int64 // where the current window starts, and an offset that no match reaches
	width, count int64
}

func newPartition(index int32, q *Query) *partition {
	if q.Last == 0 {
		return &partition{Cursor: Cursor{index, q.From, q.To, 0}}
	}
	// The first window is empty, and only learns the end.
	return &partition{Cursor: Cursor{index, q.To, q.To, math.MaxInt64}, counting: true, window: q.To, width: q.Last}
}

func (p *partition) advance(part *Part, q *Query) {
	if p.Cursor = part.Cursor; p.From < p.To {
		return
	}
	if p.done = !p.counting; p.done {
		return
	}
	p.window, p.count = min(p.window, p.To), p.count+(math.MaxInt64-p.Skip)
	if p.count == 0 {
		p.end = p.window
	}
	if floor := max(q.From, part.LogStart); p.count < q.Last && p.window > floor {
		p.From, p.To, p.Skip = max(p.window-p.width, floor), p.window, math.MaxInt64
		p.window, p.width = p.From, 4*min(p.width, math.MaxInt32)
	} else {
		p.From, p.To, p.Skip, p.counting = p.window, p.end, max(p.count-q.Last, 0), false
		p.done = p.count == 0
	}
}
