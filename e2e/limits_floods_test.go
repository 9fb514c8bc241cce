//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/wire/record"
)

// oneShard lets a flood reach a limit that holds for each partition of an internal topic.
var oneShard = []string{"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "log.fsync=never"}

// longName weighs as much as a hundred ordinary ones, which keeps a flood short.
func longName(i int) string { return fmt.Sprint(i, strings.Repeat("x", 32_000)) }

// wantStopped checks that about limit requests had the first answer, and all others the refusal.
func wantStopped(t *testing.T, counts map[*kerr.Error]int, taken *kerr.Error, limit int, refusal *kerr.Error) {
	t.Helper()
	if n := counts[taken]; len(counts) != 2 || counts[refusal] == 0 || n < limit*9/10 || n > limit*11/10 {
		t.Errorf("got %v, want about %d of %v and then %v", counts, limit, taken, refusal)
	}
}

func TestLimitsOnProducerIDs(t *testing.T) {
	const limit = 100_000
	besiege(t, 512, 1<<10, nil, func(s siege) {
		createTopic(t, s.Broker, "crowded", 1)
		counts := flood(s, testsize.Pick(5000, limit), func(int) kmsg.Request { return &kmsg.InitProducerIDRequest{} },
			func(resp *kmsg.InitProducerIDResponse) int16 { return resp.ErrorCode })
		if len(counts) != 1 || counts[nil] == 0 {
			t.Errorf("InitProducerId got %v", counts)
		}
		n := testsize.Pick(2*limit, 20*limit)
		counts = flood(s, n, func(i int) kmsg.Request {
			return rawProduce("crowded", record.Build(record.BuildOptions{Producer: &record.Producer{ID: int64(i)}}, record.Record{}))
		}, func(resp *kmsg.ProduceResponse) int16 { return resp.Topics[0].Partitions[0].ErrorCode })
		resp, err := exchange[*kmsg.DescribeProducersResponse](s.dial(), &kmsg.DescribeProducersRequest{
			Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "crowded", Partitions: []int32{0}}},
		})
		check(t, err)
		if known := len(resp.Topics[0].Partitions[0].ActiveProducers); counts[nil] != n || known > limit || known < limit*8/10 {
			t.Errorf("after %v the partition knows %d producers", counts, known)
		}
	})
}

func TestLimitsOnTransactionalIDs(t *testing.T) {
	besiege(t, 512, 1<<10, oneShard, func(s siege) {
		s.awaitCoordinators()
		initialise := func(i int) kmsg.Request {
			return &kmsg.InitProducerIDRequest{TransactionalID: new(longName(i)), TransactionTimeoutMillis: 60_000}
		}
		code := func(resp *kmsg.InitProducerIDResponse) int16 { return resp.ErrorCode }
		wantStopped(t, flood(s, 5000, initialise, code), nil, 64<<20/32_256, kerr.PolicyViolation)
		if counts := flood(s, 1, initialise, code); counts[nil] != 1 {
			t.Errorf("an id that exists got %v", counts)
		}
	})
}

func TestLimitsOnGroups(t *testing.T) {
	besiege(t, 512, 1<<10, oneShard, func(s siege) {
		s.awaitCoordinators()
		commit := func(i int) kmsg.Request {
			return &kmsg.OffsetCommitRequest{Version: 9, Group: longName(i), Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
				{Topic: "good", Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)},
			}}
		}
		code := func(resp *kmsg.OffsetCommitResponse) int16 { return resp.Topics[0].Partitions[0].ErrorCode }
		wantStopped(t, flood(s, 5000, commit, code), nil, 64<<20/33_000, kerr.PolicyViolation)
		if counts := flood(s, 1, commit, code); counts[nil] != 1 {
			t.Errorf("a group that exists got %v", counts)
		}
	})
}

func TestLimitsOnMembers(t *testing.T) {
	members := testsize.Pick(500, 10_000)
	settings := append([]string{fmt.Sprint("group.consumer.max.size=", members), "group.consumer.session.timeout.ms=3600000"}, oneShard...)
	besiege(t, 256, 1<<10, settings, func(s siege) {
		s.awaitCoordinators()
		wantStopped(t, flood(s, 2*members, func(i int) kmsg.Request {
			return &kmsg.ConsumerGroupHeartbeatRequest{
				Group: "consumers", MemberID: fmt.Sprint(i), SubscribedTopicNames: []string{"good"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
			}
		}, func(resp *kmsg.ConsumerGroupHeartbeatResponse) int16 { return resp.ErrorCode }), nil, members, kerr.GroupMaxSizeReached)

		wantStopped(t, flood(s, 20_000, func(int) kmsg.Request {
			return &kmsg.JoinGroupRequest{Version: 9, Group: "classic", SessionTimeoutMillis: 1_800_000, ProtocolType: "any", Protocols: make([]kmsg.JoinGroupRequestProtocol, 1)}
		}, func(resp *kmsg.JoinGroupResponse) int16 { return resp.ErrorCode }), kerr.MemberIDRequired, 10_000, kerr.CoordinatorNotAvailable)
	})
}

func TestLimitsOnFetchSessions(t *testing.T) {
	for name, load := range map[string]struct {
		topic                      string
		partitions, requests, kept int
	}{
		"many":  {"absent", 1, 20_000, 1000},
		"large": {testsize.Pick(longName(0), "absent"), testsize.Pick(800, 100_000), 20, 11},
	} {
		t.Run(name, func(t *testing.T) {
			besiege(t, testsize.Pick[int64](256, 1280), 1<<10, nil, func(s siege) {
				open := rawFetch(load.topic)
				open.SessionEpoch, open.Topics[0].Partitions = 0, make([]kmsg.FetchRequestTopicPartition, load.partitions)
				for i := range load.partitions {
					open.Topics[0].Partitions[i].Default()
					open.Topics[0].Partitions[i].Partition = int32(i)
				}
				wantStopped(t, flood(s, load.requests, func(int) kmsg.Request { return open }, func(resp *kmsg.FetchResponse) int16 {
					if resp.SessionID == 0 { // it is served, but without a session
						return kerr.FetchSessionIDNotFound.Code
					}
					return resp.ErrorCode
				}), nil, load.kept, kerr.FetchSessionIDNotFound)
			})
		})
	}
}

func TestLimitsOnTopics(t *testing.T) {
	const perRequest = 1000
	limit := testsize.Pick(20_000, 200_000)
	// At full size the topics and the unsent listings hold about 500 MiB each, and the collector lets that more than double.
	besiege(t, testsize.Pick[int64](512, 4096), 1<<10, []string{fmt.Sprint("max.partitions=", limit)}, func(s siege) {
		wantStopped(t, flood(s, 2*limit/perRequest, func(i int) kmsg.Request {
			req := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true}
			for j := range perRequest {
				req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: new(fmt.Sprint("topic-", i, "-", j))})
			}
			return req
		}, func(resp *kmsg.MetadataResponse) int16 { return resp.Topics[0].ErrorCode }), nil, limit/perRequest, kerr.PolicyViolation)

		all := frameOf(&kmsg.MetadataRequest{Version: 12})
		s.atOnce(testsize.Pick(200, 40), func(c rawConn) error { return c.wantAnswered(kmsg.Metadata, all) })
	})
}
