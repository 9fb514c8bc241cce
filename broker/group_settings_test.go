package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestGroupSettingsReachEveryBrokerAndOutliveARestart(t *testing.T) {
	c := startCluster(t, 2, "group.share.delivery.count.limit=3")
	const id = "any/text é"
	c.bystander().wantDone(editOf(ofGroup, id, setTo("share.retry.backoff.ms", " 250"), setTo("share.auto.offset.reset", "earliest")))
	c.bystander().wantDone(editOf(ofGroup, id, unset("share.auto.offset.reset")))
	c.stop(1)
	c.restart(1)
	for _, broker := range c.ids() {
		req := descriptionOf(4, ofGroup, id, "share.auto.offset.reset", "share.delivery.count.limit", "share.retry.backoff.ms")
		wantDescribed(t, call[*kmsg.DescribeConfigsResponse](c.dial(broker), req),
			"share.auto.offset.reset=latest DEFAULT_CONFIG", "share.delivery.count.limit=3 STATIC_BROKER_CONFIG", "share.retry.backoff.ms=250 GROUP_CONFIG")
	}
}

func TestGroupSettingsRefusals(t *testing.T) {
	c, good := dial(t, start(t)), setTo("share.retry.backoff.ms", "1")
	for req, want := range map[*kmsg.IncrementalAlterConfigsRequest]*kerr.Error{
		editOf(ofGroup, "", good):                                           kerr.InvalidRequest,
		editOf(ofGroup, strings.Repeat("g", 5000), good):                    kerr.InvalidConfig,
		editOf(ofGroup, "g", good, setTo("retention.ms", "1")):              kerr.InvalidConfig,
		editOf(ofGroup, "g", good, setTo("share.session.timeout.ms", "1")):  kerr.InvalidConfig,
		editOf(ofGroup, "g", good, appendTo("share.isolation.level", "of")): kerr.InvalidConfig,
	} {
		wantAnswer(t, req, call[*kmsg.IncrementalAlterConfigsResponse](c, req).Resources[0].ErrorCode, want)
	}
	wantDescribed(t, call[*kmsg.DescribeConfigsResponse](c, descriptionOf(4, ofGroup, "g", good.Name)), "share.retry.backoff.ms=0 DEFAULT_CONFIG")
}

func TestGroupSettingsTakeTheGroupsACLs(t *testing.T) {
	b := startSecured(t)
	b.admin.putUser("alice")
	b.admin.grant("alice", "AlterConfigs Group mine", "DescribeConfigs Group seen")
	alice := b.as("alice")
	for id, want := range map[string]string{"mine": "OK OK", "seen": "OK GROUP_AUTHORIZATION_FAILED", "other": "GROUP_AUTHORIZATION_FAILED GROUP_AUTHORIZATION_FAILED"} {
		described := call[kmsg.Response](alice, descriptionOf(4, ofGroup, id))
		altered := call[kmsg.Response](alice, editOf(ofGroup, id, setTo("share.retry.backoff.ms", "1")))
		wantEqual(t, id, outcomesOf(described)+" "+outcomesOf(altered), want)
	}
}

func TestAConsumerGroupKeepsItsOwnPace(t *testing.T) {
	g := newGroup(t, startCoordinator(t, "group.consumer.min.session.timeout.ms=1", "group.consumer.min.heartbeat.interval.ms=1"))
	m := g.beater("m", newTopic(g.client, 1))
	interval := func() int32 {
		return call[*kmsg.ConsumerGroupHeartbeatResponse](g.client, m.beatOf()).HeartbeatIntervalMillis
	}
	m.want(m.beatOf(), "2 [0]")
	wantEqual(t, "the default", interval(), 5000)
	g.wantDone(editOf(ofGroup, g.id, setTo("consumer.heartbeat.interval.ms", "10"), setTo("consumer.session.timeout.ms", fmt.Sprint(soonMs))))
	wantEqual(t, "its own", interval(), 10)
	eventually(t, "the session to end", func() bool { return g.describeConsumer().State == "Empty" })
}
