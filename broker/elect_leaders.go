package broker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// The kinds of election.
const (
	electionPreferred = 0
	electionUnclean   = 1
)

const (
	// maxHandOverWait leaves time to answer before the broker that forwarded the request gives up.
	maxHandOverWait = adminTimeout * 2 / 3
	// handOverRetryDelay lets a leader that has declined serve its producers before it is asked again.
	handOverRetryDelay = 250 * time.Millisecond
)

var errNoHandOver = refusal.New(kerr.RequestTimedOut, "the leader has not handed over yet: the preferred replica may be too far behind")

// electLeaders answers ElectLeaders v0-2. A request that names no partitions means all of them, and
// its answer leaves out those that need no election.
func (b *Broker) electLeaders(r *request, req *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	im, topics := b.member.Image(), req.Topics
	if req.Topics == nil {
		topics = everyPartition(im)
	}
	var ids []rules.ID
	for _, t := range topics {
		for _, index := range t.Partitions {
			ids = append(ids, partitionID(im, t.Topic, index))
		}
	}

	var errs []error
	failure := r.noController
	if req.ElectionType != electionPreferred && req.ElectionType != electionUnclean {
		failure = refusal.New(kerr.InvalidRequest, "election type %d is neither preferred (0) nor unclean (1)", req.ElectionType)
	}
	switch {
	case failure != nil:
		errs = slices.Repeat([]error{failure}, len(ids))
	case req.ElectionType == electionUnclean:
		errs = r.controller.ElectUnclean(r.ctx, ids)
	default:
		errs = b.electPreferred(r, ids, min(time.Duration(req.TimeoutMillis)*time.Millisecond, maxHandOverWait))
	}

	resp := req.ResponseKind().(*kmsg.ElectLeadersResponse)
	resp.ErrorCode = errorCode(failure)
	for _, t := range topics {
		out := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for i, index := range t.Partitions {
			if req.Topics != nil || !errors.Is(errs[i], kerr.ElectionNotNeeded) {
				out.Partitions = append(out.Partitions, kmsg.ElectLeadersResponseTopicPartition{
					Partition: index, ErrorCode: errorCode(errs[i]), ErrorMessage: errorMessage(errs[i]),
				})
			}
		}
		resp.Topics, errs = append(resp.Topics, out), errs[len(t.Partitions):]
	}
	return resp
}

func everyPartition(im *meta.Image) (topics []kmsg.ElectLeadersRequestTopic) {
	for _, t := range topicsByName(im) {
		indexes := make([]int32, len(t.Partitions))
		for i := range indexes {
			indexes[i] = int32(i)
		}
		topics = append(topics, kmsg.ElectLeadersRequestTopic{Topic: t.Name, Partitions: indexes})
	}
	return topics
}

// electPreferred asks the partitions' leaders to hand over, and waits until they have. One that
// declines is asked again.
func (b *Broker) electPreferred(r *request, ids []rules.ID, timeout time.Duration) []error {
	ctx, cancel := context.WithTimeout(r.ctx, timeout)
	defer cancel()
	errs := slices.Repeat([]error{errNoHandOver}, len(ids))
	pending := make([]int, len(ids)) // positions in ids
	for i := range pending {
		pending[i] = i
	}
	for first := true; ; first = false {
		outcomes := r.updateEach(len(pending), false, func(d *meta.Draft, n int) error { return controller.ElectPreferred(d, ids[pending[n]]) })
		var asked []int
		for n, i := range pending {
			switch err := outcomes[n]; {
			case err == nil:
				asked = append(asked, i)
			case !first && errors.Is(err, kerr.ElectionNotNeeded):
				errs[i] = nil
			default:
				errs[i] = err
			}
		}

		late := b.member.Await(ctx, func(im *meta.Image) bool {
			return !slices.ContainsFunc(asked, func(i int) bool {
				p, _ := im.Partition(ids[i])
				return p.Successor != nil
			})
		})
		im := b.member.Image()
		pending = slices.DeleteFunc(asked, func(i int) bool {
			if p, exists := im.Partition(ids[i]); exists && p.Leader == p.Replicas[0] {
				errs[i] = nil
			}
			return errs[i] == nil
		})
		if len(pending) == 0 || late != nil {
			return errs
		}
		if !pause.For(ctx, handOverRetryDelay) {
			return errs
		}
	}
}
