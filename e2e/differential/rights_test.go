//go:build e2e

package differential

import (
	"maps"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

// A grant is what a user may and may not do to the resources whose names start with "own", and to the cluster.
// The user has no right to those that start with "foreign".
type grant struct{ own, cluster, denied []acl.Operation }

func ops(list ...acl.Operation) []acl.Operation { return list }

// grants are by seed. Each operation comes alone once for each side, and later seeds get random ones.
var grants = []grant{
	{},
	{own: ops(acl.Read), cluster: ops(acl.IdempotentWrite)},
	{own: ops(acl.Write), cluster: ops(acl.DescribeConfigs)},
	{own: ops(acl.Describe), cluster: ops(acl.Create)},
	{own: ops(acl.Create), cluster: ops(acl.Delete)},
	{own: ops(acl.Delete), cluster: ops(acl.AlterConfigs)},
	{own: ops(acl.Alter), cluster: ops(acl.ClusterAction)},
	{own: ops(acl.DescribeConfigs), cluster: ops(acl.Alter)},
	{own: ops(acl.AlterConfigs), cluster: ops(acl.Describe)},
	{own: ops(acl.All)},
	{own: ops(acl.All), cluster: ops(acl.All), denied: ops(acl.Describe, acl.Write)},
}

// playRights has a user with a few rights, or none, send every version of every API.
func playRights(s *sequence) {
	user := s.name("user")
	w := walker{caller: s.saslCaller(), topics: s.furnish()}
	s.addUser(user, 1)
	s.grantTo(user)

	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(s.rig.versions)), func(key int16) bool {
		return slices.Contains([]kmsg.Key{kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.DeleteTopics}, kmsg.Key(key))
	})
	for _, key := range append(keys, kmsg.DeleteTopics.Int16()) { // last, since the others need the topics
		for _, version := range slices.Backward(s.rig.versions[key]) {
			refused := false
			w.vary(w.request(key, version), func(req kmsg.Request) kmsg.Response {
				if w.toKafka.socket == nil && !w.logIn(scram256(user, password), 1) {
					s.t.Fatalf("%s cannot log in", user)
				}
				resp := w.call(req)
				refused = refused || isRefusal(resp)
				return resp
			})
			silent := slices.Contains(neverRefused, kmsg.Key(key)) || key == kmsg.DescribeLogDirs.Int16() && version < 3 // which have no error code
			if s.seed == 0 && refused == silent {
				s.t.Errorf("%s v%d with no rights: refused is %t", kmsg.NameForKey(key), version, refused)
			}
		}
	}
}

// neverRefused are the APIs that only leave out what the client may not see.
var neverRefused = []kmsg.Key{kmsg.ApiVersions, kmsg.DescribeCluster, kmsg.ListGroups, kmsg.ListTransactions}

func isRefusal(resp kmsg.Response) (refused bool) {
	walk("", reflect.ValueOf(resp), func(field string, v reflect.Value) {
		refused = refused || field == "ErrorCode" && slices.Contains([]*kerr.Error{
			kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
		}, kerr.TypedErrorForCode(int16(v.Int())))
	})
	return refused
}

func (s *sequence) grantTo(user string) {
	random := func() []acl.Operation {
		return some(s, 3, func() acl.Operation { return acl.All + acl.Operation(s.IntN(int(acl.IdempotentWrite-acl.All)+1)) })
	}
	req := &kmsg.CreateACLsRequest{Version: 3}
	for _, kind := range []acl.Kind{acl.Topic, acl.Group, acl.TransactionalID, acl.Cluster} {
		g := grant{random(), random(), random()[1:]}
		if s.seed < uint64(len(grants)) {
			g = grants[s.seed]
		}
		c := kmsg.CreateACLsRequestCreation{
			ResourceType: kind, ResourceName: s.name("own"), ResourcePatternType: acl.Prefixed, Principal: acl.UserPrefix + user, Host: "127.0.0.1",
		}
		if kind == acl.Cluster {
			c.ResourceName, c.ResourcePatternType, g.own = acl.ClusterName, acl.Literal, g.cluster
		}
		for i, op := range slices.Concat(g.own, g.denied) {
			if c.Operation, c.PermissionType = op, acl.Allow; i >= len(g.own) {
				c.PermissionType = acl.Deny
			}
			req.Creations = append(req.Creations, c)
		}
	}
	if len(req.Creations) > 0 {
		s.require(req)
	}
}

// furnish makes an own and a foreign resource of each kind, as a super user. Each group and transaction
// has to do with both topics. It returns those, and two that do not exist.
func (s *sequence) furnish() []*topic {
	both := []string{s.name("own"), s.name("foreign")}
	for _, name := range both {
		s.require(creationOf(name))
		s.learn(name)
	}
	w := walker{caller: caller{sequence: s}, topics: slices.Clone(s.topics)}
	s.require(w.request(kmsg.Produce.Int16(), 9))
	for _, name := range both {
		commit := w.request(kmsg.OffsetCommit.Int16(), 9).(*kmsg.OffsetCommitRequest)
		commit.Group = name
		s.require(commit)
		s.require(joinAsConsumer(1, name+"-consumers", both))
		s.startShareGroup(name+"-workers", w.topics...)
		s.startShareGroup(name+"-idle", w.topics...)
		s.require(joinShareGroup(name+"-workers", both...))

		id := name + "-open"
		producer := s.require(&kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: longMs}).(*kmsg.InitProducerIDResponse)
		add := w.request(kmsg.AddPartitionsToTxn.Int16(), 3).(*kmsg.AddPartitionsToTxnRequest)
		add.TransactionalID, add.ProducerID, add.ProducerEpoch = id, producer.ProducerID, producer.ProducerEpoch
		s.require(add)
	}
	return append(w.topics, &topic{name: s.name("own-missing"), id: unknownTopicID}, &topic{name: s.name("foreign-missing"), id: [16]byte{0: 0x7e}})
}
