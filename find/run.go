package find

import (
	"bytes"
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
	"golang.org/x/sync/semaphore"

	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// retryPause is the wait before leaders are looked up again.
	retryPause = 100 * time.Millisecond
	// runBytes bounds the pages that a run has asked for and not yet emitted. It fits the largest.
	runBytes = PageBytes + MaxRecordBytes
)

var (
	errLimit  = errors.New("the limit has been reached")
	errRemade = errors.New("the topic was deleted and created again during the search")
)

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
// It follows a partition to its next leader, and fails if none has answered within patience of a failure.
func Run(ctx context.Context, c Cluster, q Query, patience time.Duration, emit func(partition int32, records []record.Record) error) (Summary, error) {
	r := &run{Query: q, cluster: c, memory: semaphore.NewWeighted(runBytes), emit: emit}
	leaders, err := c.Leaders(ctx, q.Topic)
	if err == nil {
		err = r.plan(int32(len(leaders)))
	}
	for err == nil {
		if err = r.round(ctx, leaders); err != nil || len(r.left) == 0 {
			break
		}
		if r.failingSince.IsZero() {
			r.failingSince = time.Now()
		} else if time.Since(r.failingSince) > patience {
			return r.Summary, fmt.Errorf("partition %d cannot be searched: %w", r.left[0].Partition, r.left[0].err)
		}
		if !pause.For(ctx, retryPause) {
			return r.Summary, ctx.Err()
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
	memory  *semaphore.Weighted // of runBytes
	left    []*partition

	mu sync.Mutex // guards what follows
	Summary
	emit    func(int32, []record.Record) error
	topicID []byte
	// failingSince is the end of the first round that has failed since a cursor last moved, or zero.
	failingSince time.Time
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
	for largest := int32(PageBytes); len(partitions) > 0; {
		needs, err := r.page(ctx, leader, partitions, largest)
		if err != nil {
			return err
		}
		largest = min(max(needs, PageBytes), MaxRecordBytes) // to keep the room would leave other leaders none
		partitions = slices.DeleteFunc(partitions, func(p *partition) bool { return p.done || p.err != nil })
	}
	return nil
}

// page makes one request, once there is memory for any answer to it, and returns the answer's Needs.
func (r *run) page(ctx context.Context, leader int32, partitions []*partition, largest int32) (needs int32, _ error) {
	most := PageBytes + int64(largest)
	if err := r.memory.Acquire(ctx, most); err != nil {
		return 0, err
	}
	defer r.memory.Release(most)
	req := &Request{Topic: r.Topic, Filter: r.Filter, MaxRecords: int32(min(r.room(), math.MaxInt32)), Largest: largest}
	for _, p := range partitions[:min(len(partitions), MaxCursors)] {
		req.Cursors = append(req.Cursors, p.Cursor)
	}
	resp, err := r.cluster.Ask(ctx, leader, req)
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case err != nil && mayPass(err):
		for _, p := range partitions {
			p.err = err
		}
		return 0, nil
	case err != nil:
		return 0, err
	case len(resp.Parts) > len(req.Cursors):
		return 0, fmt.Errorf("broker %d has answered for partitions that it was not asked about", leader)
	}
	return resp.Needs, r.take(resp, partitions)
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
	if r.topicID == nil {
		r.topicID = bytes.Clone(resp.TopicID)
	} else if resp.TopicID != nil && !bytes.Equal(resp.TopicID, r.topicID) {
		return errRemade
	}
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
			p.advance(&part, r.Last)
			r.failingSince = time.Time{}
		} else if !mayPass(p.err) && r.Found < limit {
			return fmt.Errorf("partition %d: %w", p.Partition, p.err)
		}
	}
	if r.Found == limit {
		return errLimit
	}
	return nil
}
