package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestMetadataShowsOnlyWhatMayBeDescribed(t *testing.T) {
	b, alice, mine, hidden := withAlice(t, "Read Topic mine", "Describe Topic new*", "Create Topic new-ok")
	wantListed(t, call[*kmsg.MetadataResponse](alice, metadataFor(0)), "mine:1")
	wantListed(t, call[*kmsg.MetadataResponse](alice, metadataFor(12)), "mine:1")
	for _, version := range []int16{0, 1, 12} {
		for _, name := range []string{"hidden", "missing"} { // which must look alike
			wantListed(t, call[*kmsg.MetadataResponse](alice, metadataFor(version, name)), name+":TOPIC_AUTHORIZATION_FAILED")
		}
	}
	byID := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: hidden.id, Topic: &mine.name}, {TopicID: mine.id}}}
	wantListed(t, call[*kmsg.MetadataResponse](alice, byID), "null:TOPIC_AUTHORIZATION_FAILED mine:1")

	wantListed(t, call[*kmsg.MetadataResponse](alice, metadataFor(1, "new-not", "new-ok")), "new-not:TOPIC_AUTHORIZATION_FAILED new-ok:1")
	wantListed(t, call[*kmsg.MetadataResponse](b.admin, metadataFor(12)), "hidden:1 mine:1 new-ok:1")

	asking := &kmsg.MetadataRequest{Version: 10, IncludeTopicAuthorizedOperations: true, IncludeClusterAuthorizedOperations: true}
	resp := call[*kmsg.MetadataResponse](alice, asking)
	wantEqual(t, "operations on the topic", resp.Topics[0].AuthorizedOperations, 1<<kmsg.ACLOperationRead|1<<kmsg.ACLOperationDescribe)
	wantEqual(t, "operations on the cluster", resp.AuthorizedOperations, 0)
}

func TestTopicDeletedAfterItsGuardIsNotMadeAgainWithoutTheRight(t *testing.T) {
	b, _, mine, _ := withAlice(t, "Read Topic mine")
	resp := b.ServeWithAGap("alice", metadataFor(1, mine.name), mine.delete)
	wantListed(t, resp.(*kmsg.MetadataResponse), "mine:TOPIC_AUTHORIZATION_FAILED")
	wantListed(t, call[*kmsg.MetadataResponse](b.admin, metadataFor(12)), "hidden:1")
}

func TestGroupsAndTransactionsShowOnlyWhatMayBeDescribed(t *testing.T) {
	b, alice, mine, hidden := withAlice(t, "Describe Topic mine", "Describe Group mine", "Describe TransactionalID mine")
	b.admin.awaitCoordinators()
	for _, id := range []string{"mine", "hidden"} {
		g, x := testGroup{b.admin, t, b.Broker, id}, transactor{topic: mine, txnID: id}.successor(60000)
		for _, x.topic = range []topic{mine, hidden} {
			g.wantCommit(g.commitOf(x.topic, 7), nil)
			x.add(0)
		}
	}
	groups := func() (ids []string) {
		for _, g := range call[*kmsg.ListGroupsResponse](alice, &kmsg.ListGroupsRequest{}).Groups {
			ids = append(ids, g.Group)
		}
		return slices.Sorted(slices.Values(ids))
	}
	wantEqual(t, "groups", fmt.Sprint(groups()), "[mine]")
	wantEqual(t, "offsets", testGroup{alice, t, b.Broker, "mine"}.offsets(false), "7")
	for _, version := range []int16{8, 10} {
		found := call[*kmsg.OffsetFetchResponse](alice, &kmsg.OffsetFetchRequest{Version: version, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "mine"}}}).Groups[0].Topics
		if len(found) != 1 || found[0].Topic != mine.name && found[0].TopicID != mine.id {
			t.Errorf("v%d: got the offsets %+v", version, found)
		}
	}
	if found := call[*kmsg.ListTransactionsResponse](alice, kmsg.NewPtrListTransactionsRequest()).TransactionStates; len(found) != 1 || found[0].TransactionalID != "mine" {
		t.Errorf("got the transactions %+v", found)
	}
	if found := (transactor{topic: mine, txnID: "mine"}).via(alice).describe().Topics; len(found) != 1 || found[0].Topic != "mine" {
		t.Errorf("got the transaction's topics %+v", found)
	}
	b.admin.grant("alice", "Describe Cluster")
	wantEqual(t, "groups of one who may describe the cluster", fmt.Sprint(groups()), "[hidden mine]")
}

func TestRegexSubscribesOnlyToWhatItsMemberMayDescribe(t *testing.T) {
	b, alice, mine, hidden := withAlice(t, "Read Group g", "Read Topic mine")
	b.admin.awaitCoordinators()
	names := map[[16]byte]string{mine.id: mine.name, hidden.id: hidden.name}
	// Members give up at once what they are told to.
	type member struct {
		*client
		req   *kmsg.ConsumerGroupHeartbeatRequest
		owned []string
	}
	var members []*member
	join := func(c *client, regex string) {
		members = append(members, &member{client: c, req: &kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: "g", MemberID: fmt.Sprint(len(members)), RebalanceTimeoutMillis: longPoll, SubscribedTopicRegex: &regex, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}})
	}
	await := func(want string) {
		eventually(t, want, func() bool {
			var all [][]string
			for _, m := range members {
				resp := call[*kmsg.ConsumerGroupHeartbeatResponse](m.client, m.req)
				must(t, kerr.ErrorForCode(resp.ErrorCode))
				m.req.MemberEpoch, m.req.Topics, m.owned = resp.MemberEpoch, m.req.Topics[:0], nil
				for _, assigned := range resp.Assignment.Topics {
					m.req.Topics = append(m.req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic(assigned))
					m.owned = append(m.owned, names[assigned.TopicID])
				}
				all = append(all, slices.Sorted(slices.Values(m.owned)))
			}
			return fmt.Sprint(all) == want
		})
	}
	join(alice, "mine|hidden")
	await("[[mine]]")
	b.admin.grant("alice", "Describe Topic hidden")
	await("[[hidden mine]]")
	b.admin.grant("alice", "!All Topic hidden")
	await("[[mine]]")

	// The same expression comes to more for another member, who keeps the group's topics as they are.
	join(b.admin, "mine|hidden")
	await("[[mine] [hidden]]")
	b.admin.grant("alice", "!All Topic mine")
	await("[[] [hidden mine]]")
}

func TestRequestIsServedAsFarAsItIsAllowed(t *testing.T) {
	b, alice, mine, hidden := withAlice(t, "All Topic mine", "Create Topic new", "Write TransactionalID txn-*")
	const denied = "TOPIC_AUTHORIZATION_FAILED"
	for _, version := range []int16{12, 13} { // by name, and by id
		produce, fetch := mine.produceOf(batchOf("a")), mine.fetchOf(0)
		produce.Version, produce.Topics = version, append(produce.Topics, hidden.produceOf(batchOf("b")).Topics...)
		fetch.Version, fetch.Topics = version, append(fetch.Topics, hidden.fetchOf(0).Topics...)
		wantEqual(t, "Produce", outcomesOf(call[kmsg.Response](alice, produce)), denied)
		alice.wantFetched(fetch, fmt.Sprintf("0:%v 0:TOPIC_AUTHORIZATION_FAILED", slices.Repeat([]string{"a"}, int(version-11))))
	}
	hidden.wantFetched(hidden.fetchOf(0), "0:[]")

	x := newTransactor(mine)
	wantEqual(t, "AddPartitionsToTxn", outcomesOf(call[kmsg.Response](alice, &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: x.txnID, ProducerID: x.producerID, ProducerEpoch: x.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "mine", Partitions: []int32{0}}, {Topic: "hidden", Partitions: []int32{0}}},
	})), "OPERATION_NOT_ATTEMPTED "+denied)
	wantEqual(t, "topics in the transaction", len(x.describe().Topics), 0)

	created := call[*kmsg.CreateTopicsResponse](alice, &kmsg.CreateTopicsRequest{Version: 7, Topics: []topicToCreate{shapedTopic("other", 1, 1), shapedTopic("new", 1, 1)}})
	wantEqual(t, "CreateTopics", outcomesOf(created), denied)
	wantEqual(t, "settings shown without the right to them", fmt.Sprint(len(created.Topics[0].Configs), created.Topics[0].ConfigErrorCode), "0 29")

	deleted := call[*kmsg.DeleteTopicsResponse](alice, &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{
		{TopicID: hidden.id}, {TopicID: mine.id}, {Topic: new("new")}, {Topic: new("mine"), TopicID: hidden.id},
	}})
	wantEqual(t, "DeleteTopics", outcomesOf(deleted), "INVALID_REQUEST "+denied)
	wantEqual(t, "the hidden name is told", strings.Contains(string(deleted.AppendTo(nil)), "hidden"), false)
	wantListed(t, call[*kmsg.MetadataResponse](b.admin, metadataFor(12)), "__transaction_state:1 hidden:1 new:1")
}

func TestRevocationReachesOpenConnections(t *testing.T) {
	b, alice, mine, _ := withAlice(t, "All Topic mine", "Write TransactionalID allowed")
	producer, produce, poll := b.as("alice"), mine.produceOf(batchOf("a")), mine.fetchOf(1)
	produce.TransactionID = new("allowed")
	producer.wantDone(produce)
	for _, produce.TransactionID = range []*string{new("other"), new("")} {
		wantAnswer(t, *produce.TransactionID, producer.produce(produce)[0].ErrorCode, kerr.TransactionalIDAuthorizationFailed)
	}
	alice.park(poll)

	b.admin.regrant("alice", "Describe Topic mine")
	mine.store(batchOf("too late"))
	alice.wantWoken(poll, "0:TOPIC_AUTHORIZATION_FAILED")
	produce.TransactionID = new("allowed")
	wantAnswer(t, "in a transaction", producer.produce(produce)[0].ErrorCode, kerr.TransactionalIDAuthorizationFailed)
	produce.TransactionID = nil
	wantAnswer(t, "produce", producer.produce(produce)[0].ErrorCode, kerr.TopicAuthorizationFailed)
}

func TestFetchSessionIsItsOwnersAlone(t *testing.T) {
	_, alice, mine, _ := withAlice(t, "Read Topic mine")
	req := mine.fetchOf(0)
	req.SessionEpoch = 0
	id := call[*kmsg.FetchResponse](mine.client, req).SessionID
	req.SessionID, req.SessionEpoch = id, 1
	wantAnswer(t, "another's session", call[*kmsg.FetchResponse](alice, req).ErrorCode, kerr.FetchSessionIDNotFound)
	req.SessionEpoch = -1 // which would close it
	alice.wantDone(req)
	req.SessionEpoch = 1
	mine.wantDone(req)
}

func TestRightsThatStandInForOthers(t *testing.T) {
	b, alice, _, _ := withAlice(t)
	for _, c := range []struct {
		right, denial string
		req           kmsg.Request
	}{
		{"IdempotentWrite Cluster", "CLUSTER", kmsg.NewPtrInitProducerIDRequest()},
		{"Write Topic any*", "CLUSTER", kmsg.NewPtrInitProducerIDRequest()},
		{"Describe TransactionalID x", "TRANSACTIONAL_ID", &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: 1, CoordinatorKeys: []string{"x"}}},
		{"DescribeConfigs Cluster", "CLUSTER", descriptionOf(4, ofBroker, "1")},
		{"AlterConfigs Cluster", "CLUSTER", alterationOf(0, ofBroker, "")},
		{"Create Cluster", "TOPIC", &kmsg.CreateTopicsRequest{Topics: []topicToCreate{shapedTopic("new", 1, 1)}}},
		{"Delete Cluster", "TOPIC", deletionFor(5, "new")},
	} {
		b.admin.regrant("alice")
		wantEqual(t, "without "+c.right, outcomesOf(call[kmsg.Response](alice, c.req)), c.denial+"_AUTHORIZATION_FAILED")
		b.admin.grant("alice", c.right)
		alice.wantDone(c.req)
	}
}

func TestDefaultIsDenyUnlessToldOtherwise(t *testing.T) {
	const authorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	wantListed(t, call[*kmsg.MetadataResponse](dial(t, start(t, authorizer)), metadataFor(1, "t")), "t:TOPIC_AUTHORIZATION_FAILED")
	wantListed(t, call[*kmsg.MetadataResponse](dial(t, startSecured(t, "super.users=").Broker), metadataFor(1, "t")), "t:TOPIC_AUTHORIZATION_FAILED")

	c := dial(t, start(t, authorizer, "allow.everyone.if.no.acl.found=true"))
	wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(1, "t")), "t:1")
	c.grant("alice", "Read Topic t")
	wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(1, "t")), "t:TOPIC_AUTHORIZATION_FAILED")
}
