package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOffsetDeleteSparesWhatMembersRead(t *testing.T) {
	b := startCoordinator(t)
	classic, consumer, opaque := newGroup(t, b), newGroup(t, b), newGroup(t, b)
	read, unread := newTopic(classic.client, 1), newTopic(classic.client, 1)
	classic.wantOffsetDelete(read, kerr.GroupIDNotFound)
	for _, g := range []testGroup{classic, consumer} {
		g.wantCommit(g.commitOf(read, 1), nil)
		g.wantCommit(g.commitOf(unread, 2), nil)
	}
	joiner, beater := classic.joiner(), consumer.beater("m", read)
	joiner.join.ProtocolType = "consumer"
	joiner.join.Protocols[0].Metadata = (&kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{read.name}}).AppendTo(nil)
	classic.form(joiner)
	beater.want(beater.beatOf(), "2 [0]")
	for _, g := range []testGroup{classic, consumer} {
		g.wantOffsetDelete(read, kerr.GroupSubscribedToTopic)
		g.wantOffsetDelete(topic{name: "unknown"}, kerr.UnknownTopicOrPartition)
		g.wantOffsetDelete(unread, nil)
		wantEqual(t, "offsets", g.offsets(false), "1")
	}
	opaque.form(opaque.joiner())
	opaque.wantOffsetDelete(unread, kerr.NonEmptyGroup)
}
