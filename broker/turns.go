package broker

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire"
)

const (
	// maxRequestBytes and maxRequestEntries bound a request other than Produce. The entries are
	// enough to name each of max.partitions under a topic of its own.
	maxRequestBytes   = 8 << 20
	maxRequestEntries = 500_000
	// loopRequestBytes is the largest such request that is decoded on an event loop.
	loopRequestBytes = 64 << 10
	// A request weighs as much as it has entries, or else this many bytes. One of up to lightWeight
	// waits for no other.
	entryBytes  = 32
	lightWeight = 4096
)

// turns keeps costly requests from running all at once, so that their memory and their share of
// the cores do not grow with the number of connections. Each connection waits with one at most.
type turns struct {
	// heavy and heavyChanges count weight. Changes wait for the controller, so they queue apart.
	heavy, heavyChanges *semaphore.Weighted
	surveys             map[kmsg.Key]*semaphore.Weighted
	passwords           *semaphore.Weighted
}

func newTurns() turns {
	t := turns{
		heavy: semaphore.NewWeighted(maxRequestEntries), heavyChanges: semaphore.NewWeighted(maxRequestEntries),
		surveys: map[kmsg.Key]*semaphore.Weighted{}, passwords: semaphore.NewWeighted(int64(max(config.Cores()/4, 1))),
	}
	for _, a := range apis() {
		t.surveys[a.key] = semaphore.NewWeighted(int64(2 * config.Cores()))
	}
	return t
}

// A turn is what a request holds while it is served. The zero value holds nothing.
type turn struct {
	of     *semaphore.Weighted
	weight int64
}

func (t turn) end() {
	if t.of != nil {
		t.of.Release(t.weight)
	}
}

func await(ctx context.Context, of *semaphore.Weighted, weight int) (turn, error) {
	if err := of.Acquire(ctx, int64(weight)); err != nil {
		return turn{}, err
	}
	return turn{of, int64(weight)}, nil
}

// toDecode refuses a request with too many entries, and has a heavy one wait for its turn.
func (t turns) toDecode(ctx context.Context, a api, version int16, body []byte) (turn, error) {
	if len(body) <= lightWeight {
		return turn{}, nil
	}
	entries, err := wire.CountEntries(a.key, version, body)
	switch weight := max(entries, len(body)/entryBytes); {
	case err != nil || weight <= lightWeight:
		return turn{}, err
	case weight > maxRequestEntries:
		return turn{}, fmt.Errorf("a %s request may have %d entries, not %d", a.key.Name(), maxRequestEntries, entries)
	case a.onController:
		return await(ctx, t.heavyChanges, weight)
	default:
		return await(ctx, t.heavy, weight)
	}
}

// toAnswer has a survey wait for its turn among those of its API.
func (t turns) toAnswer(ctx context.Context, req kmsg.Request) (turn, error) {
	if !isSurvey(req) {
		return turn{}, nil
	}
	return await(ctx, t.surveys[kmsg.Key(req.Key())], 1)
}

// toHash has the check of a password wait, so that strangers get only a quarter of the cores.
func (t turns) toHash(ctx context.Context) (turn, error) { return await(ctx, t.passwords, 1) }

// isSurvey says that a reply's size depends on what the broker holds, however small the request.
func isSurvey(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		return len(req.Topics) == 0
	case *kmsg.OffsetFetchRequest:
		all := req.Version < 8 && req.Topics == nil
		for _, g := range req.Groups {
			all = all || g.Topics == nil
		}
		return all
	case *kmsg.ListGroupsRequest, *kmsg.DescribeGroupsRequest, *kmsg.ConsumerGroupDescribeRequest, *kmsg.ListTransactionsRequest,
		*kmsg.DescribeTransactionsRequest, *kmsg.DescribeProducersRequest, *kmsg.DescribeLogDirsRequest, *kmsg.DescribeConfigsRequest,
		*kmsg.ListPartitionReassignmentsRequest, *kmsg.DescribeACLsRequest, *kmsg.DescribeUserSCRAMCredentialsRequest, *kmsg.DescribeClientQuotasRequest,
		*kmsg.ShareGroupDescribeRequest, *kmsg.DescribeShareGroupOffsetsRequest, *kmsg.ListConfigResourcesRequest:
		return true
	}
	return false
}
