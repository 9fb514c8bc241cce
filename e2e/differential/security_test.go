//go:build e2e

package differential

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

// playUnsecured asks brokers without security for what needs it.
func playUnsecured(s *sequence) {
	s.run(15, s.createACLs, s.describeACLs, s.deleteACLs)
	for range 3 {
		handshake := deal[kmsg.SASLHandshakeRequest](s)
		handshake.Mechanism = "PLAIN"
		s.probe(handshake)
		s.probe(deal[kmsg.SASLAuthenticateRequest](s))
	}
}

// playACLs makes, lists and deletes ACLs that overlap.
func playACLs(s *sequence) {
	s.run(100, s.createACLs, s.createACLs, s.describeACLs, s.describeACLs, s.describeACLs, s.deleteACLs)

	named, addressed := readingOf(s.name("a"), "localhost"), readingOf(s.name("a"), acl.Wildcard)
	s.probe(&kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{named, addressed}})
	every := kmsg.DeleteACLsRequestFilter{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}
	byName := every
	byName.Host = &named.Host
	ask[kmsg.Response](s.kafka, &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{byName}})
	s.awaitMetadata()
	s.probe(&kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{every, every}})
}

// readingOf lets a user read the topic of the same name.
func readingOf(name, host string) kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{
		ResourceType: acl.Topic, ResourceName: name, ResourcePatternType: acl.Literal,
		Principal: acl.UserPrefix + name, Host: host, Operation: acl.Read, PermissionType: acl.Allow,
	}
}

// anyACL has no UNKNOWN or ANY value, for which Kafka fails the whole request.
func (s *sequence) anyACL() kmsg.CreateACLsRequestCreation {
	c := kmsg.CreateACLsRequestCreation{
		ResourceType:        mostly(s, pick(s, acl.Topic, acl.Topic, acl.Group), acl.Cluster, acl.TransactionalID, 6, 7),
		ResourceName:        mostly(s, pick(s, s.name("a"), s.name("ab"), acl.Wildcard), "", acl.ClusterName),
		ResourcePatternType: pick(s, acl.Literal, acl.Prefixed),
		Principal:           mostly(s, acl.UserPrefix+s.name(pick(s, "a", "b")), acl.Anyone, "Group:a", "untyped"),
		Host:                mostly(s, acl.Wildcard, "127.0.0.1", "127.0.0.0/8", "::1"),
		Operation:           mostly(s, pick(s, acl.Read, acl.Write, acl.All), acl.Operation(2+s.IntN(13))),
		PermissionType:      pick(s, acl.Allow, acl.Allow, acl.Deny),
	}
	if c.ResourceType == acl.Cluster && !s.oneIn(3) {
		c.ResourceName = acl.ClusterName
	}
	return c
}

func (s *sequence) anyACLFilter() kmsg.DeleteACLsRequestFilter {
	const every, match = 1, kmsg.ACLResourcePatternTypeMatch
	c := s.anyACL()
	return kmsg.DeleteACLsRequestFilter{
		ResourceType: pick(s, every, c.ResourceType), ResourceName: pick(s, nil, &c.ResourceName, &c.ResourceName),
		ResourcePatternType: pick(s, every, match, c.ResourcePatternType), Principal: pick(s, nil, nil, &c.Principal), Host: pick(s, nil, nil, &c.Host),
		Operation: pick(s, every, every, c.Operation), PermissionType: pick(s, every, every, c.PermissionType),
	}
}

func (s *sequence) createACLs() {
	req := deal[kmsg.CreateACLsRequest](s)
	req.Creations = some(s, 3, s.anyACL)
	s.probe(req)
}

func (s *sequence) describeACLs() {
	req, f := deal[kmsg.DescribeACLsRequest](s), s.anyACLFilter()
	req.ResourceType, req.ResourceName, req.ResourcePatternType = f.ResourceType, f.ResourceName, f.ResourcePatternType
	req.Principal, req.Host, req.Operation, req.PermissionType = f.Principal, f.Host, f.Operation, f.PermissionType
	s.probe(req)
}

func (s *sequence) deleteACLs() {
	req := deal[kmsg.DeleteACLsRequest](s)
	req.Filters = some(s, 2, s.anyACLFilter)
	s.probe(req)
}

// credential is for the password that all users have. Mechanism 1 is SCRAM-SHA-256, and 2 is SCRAM-SHA-512.
func (s *sequence) credential(user string, mechanism int8, iterations int32) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	hash, salt := sha256.New, []byte("salt")
	if mechanism == 2 {
		hash = sha512.New
	}
	salted, err := pbkdf2.Key(hash, password, salt, int(iterations), hash().Size())
	check(s.t, err)
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: salt, SaltedPassword: salted}
}

func (s *sequence) addUser(name string, mechanism int8) {
	s.probe(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{s.credential(name, mechanism, 4096)}})
}

// playUsers sets, lists and deletes credentials.
func playUsers(s *sequence) {
	s.run(60, s.alterUsers, s.describeUsers)
	both := s.name("both")
	s.probe(&kmsg.AlterUserSCRAMCredentialsRequest{
		Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{s.credential(both, 1, 4096), s.credential(both, 2, 4096)},
	})
}

func (s *sequence) userName() string { return mostly(s, s.name(pick(s, "a", "b", "c")), "") }

func (s *sequence) alterUsers() {
	req := deal[kmsg.AlterUserSCRAMCredentialsRequest](s)
	for _, user := range slices.Compact(some(s, 2, s.userName)) {
		switch mechanism := mostly(s, pick[int8](s, 1, 2), 0, 3); s.IntN(8) {
		case 0, 1, 2:
			req.Deletions = append(req.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: user, Mechanism: mechanism})
		case 3:
			req.Upsertions = append(req.Upsertions, s.credential(user, mechanism, 4096), s.credential(user, mechanism, 5000))
		default:
			req.Upsertions = append(req.Upsertions, s.credential(user, mechanism, mostly(s, pick[int32](s, 4096, 5000), 4095, 16384, 16385)))
		}
	}
	s.probe(req)
}

func (s *sequence) describeUsers() {
	req := deal[kmsg.DescribeUserSCRAMCredentialsRequest](s)
	req.Users = pick(s, nil, []kmsg.DescribeUserSCRAMCredentialsRequestUser{})
	if !s.oneIn(3) {
		req.Users = some(s, 3, func() kmsg.DescribeUserSCRAMCredentialsRequestUser {
			return kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: s.userName()}
		})
	}
	s.probe(req)
}

// highRate is a quota that no sequence comes near.
const highRate = 1e12

// playQuotas sets, lists and removes quotas.
func playQuotas(s *sequence) {
	s.run(100, s.alterQuotas, s.describeQuotas)
	for _, entry := range []kmsg.AlterClientQuotasRequestEntry{
		{Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user"}}, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: "request_percentage", Value: 50}}},
		{Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "ip"}}, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: "connection_creation_rate", Value: 50}}},
	} {
		s.probe(&kmsg.AlterClientQuotasRequest{Version: 1, ValidateOnly: true, Entries: []kmsg.AlterClientQuotasRequestEntry{entry}})
	}
}

func (s *sequence) entityTypes() []string {
	return mostly(s, pick(s, []string{"user"}, []string{"client-id"}, []string{"user", "client-id"}, []string{"client-id", "user"}),
		nil, []string{"topic"}, []string{""}, []string{"user", "ip"})
}

// entityName is nil for the default.
func (s *sequence) entityName(entityType string) *string {
	if entityType == "ip" { // Kafka would look a name up
		return nil
	}
	return mostly(s, pick(s, nil, new(s.name("a")), new(s.name("b"))), new(""))
}

func (s *sequence) alterQuotas() {
	req := deal[kmsg.AlterClientQuotasRequest](s)
	var entry kmsg.AlterClientQuotasRequestEntry
	for _, entityType := range s.entityTypes() {
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: entityType, Name: s.entityName(entityType)})
	}
	for _, key := range mostly(s, pick(s, []string{"producer_byte_rate"}, []string{"consumer_byte_rate", "producer_byte_rate"}),
		nil, []string{"unheard_of"}, []string{"consumer_byte_rate", "consumer_byte_rate"}) {
		entry.Ops = append(entry.Ops, kmsg.AlterClientQuotasRequestEntryOp{
			Key: key, Value: mostly(s, highRate+float64(s.IntN(9)), 0, -1, highRate+0.5, 1e30), Remove: s.oneIn(4) && key != "unheard_of",
		})
	}
	req.ValidateOnly, req.Entries = s.oneIn(5), append(req.Entries, entry)
	s.probe(req)
}

func (s *sequence) describeQuotas() {
	req := deal[kmsg.DescribeClientQuotasRequest](s)
	for _, entityType := range mostly(s, s.entityTypes(), nil, []string{"ip"}, []string{"user", "user"}) {
		c := kmsg.DescribeClientQuotasRequestComponent{EntityType: entityType, Match: s.entityName(entityType)}
		if c.Match == nil {
			c.MatchType = pick(s, kmsg.QuotasMatchTypeDefault, kmsg.QuotasMatchTypeAny)
		}
		c.MatchType = mostly(s, c.MatchType, 0, 1, 2, 3)
		req.Components = append(req.Components, c)
	}
	req.Strict = s.oneIn(2)
	s.probe(req)
}
