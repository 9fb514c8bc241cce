package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const noLeaderBalancing = "auto.leader.rebalance.enable=false"

// electionOf asks for preferred leaders: of some of a topic's partitions, or with no topic of all.
func electionOf(version int16, topic string, partitions ...int32) *kmsg.ElectLeadersRequest {
	req := kmsg.NewPtrElectLeadersRequest()
	if req.Version = version; topic != "" {
		req.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: partitions}}
	}
	return req
}

// elect returns each partition's outcome.
func (c *client) elect(req *kmsg.ElectLeadersRequest) string {
	c.t.Helper()
	var outcomes []string
	for _, t := range call[*kmsg.ElectLeadersResponse](c, req).Topics {
		for _, p := range t.Partitions {
			outcome := "elected"
			if p.ErrorCode != 0 {
				outcome = kerr.TypedErrorForCode(p.ErrorCode).Message
			}
			outcomes = append(outcomes, fmt.Sprintf("%s-%d %s", t.Topic, p.Partition, outcome))
		}
	}
	return strings.Join(outcomes, "; ")
}

func TestPreferredElectionIsInForceWhenAnswered(t *testing.T) {
	c := startCluster(t, 3, noLeaderBalancing)
	c.createAssigned("t", [][]int32{{1, 2, 3}, {1, 2, 3}})
	admin := c.bystander()
	for version, replicas := range [][]int32{{2, 3, 1}, {3, 1, 2}, {1, 2, 3}} {
		admin.wantMove(moveOf(0, "t", 0, replicas), nil)
		wantEqual(t, "outcomes", admin.elect(electionOf(int16(version), "t", 0, 1, 2)),
			"t-0 elected; t-1 ELECTION_NOT_NEEDED; t-2 UNKNOWN_TOPIC_OR_PARTITION")
		for _, id := range c.ids() {
			wantEqual(t, "leader", c.metadata(id).Topics[0].Partitions[0].Leader, replicas[0])
		}
	}
	admin.wantMove(moveOf(0, "t", 1, []int32{3, 2, 1}), nil)
	wantEqual(t, "outcomes for all", admin.elect(electionOf(2, "")), "t-1 elected")
}

func TestElectionsThatAreRefused(t *testing.T) {
	c := startCluster(t, 3, noLeaderBalancing)
	c.createAssigned("t", [][]int32{{3, 1}})
	c.stop(3)
	admin := c.bystander()
	wantEqual(t, "a stopped broker", admin.elect(electionOf(2, "t", 0)), "t-0 PREFERRED_LEADER_NOT_AVAILABLE")
	wantEqual(t, "no topic", admin.elect(electionOf(2, "missing", 0)), "missing-0 UNKNOWN_TOPIC_OR_PARTITION")
	req := electionOf(2, "t", 0)
	req.ElectionType = 2
	wantAnswer(t, "an unknown kind", call[*kmsg.ElectLeadersResponse](admin, req).ErrorCode, kerr.InvalidRequest)
}

func TestUncleanElectionTakesAReplicaThatIsBehind(t *testing.T) {
	c := startCluster(t, 4)
	tp := c.filledTopic("t", []int32{3, 4}, 1, 10)
	admin, req := c.dial(2), electionOf(2, "t", 0)
	req.ElectionType = 1
	wantEqual(t, "with a leader", admin.elect(req), "t-0 ELECTION_NOT_NEEDED")

	c.stop(4)
	tp.store(batchOf("only on broker 3"))
	c.stop(3)
	wantEqual(t, "with no replica", admin.elect(req), "t-0 ELIGIBLE_LEADERS_NOT_AVAILABLE")

	c.restart(4)
	eventually(t, "the replica to report its log, and be elected", func() bool { return admin.elect(req) == "t-0 elected" })
	tp = tp.on(c.running[4])
	tp.store(batchOf("next"))
	wantEqual(t, "the record after the first", tp.values(2)[1], "next")
}
