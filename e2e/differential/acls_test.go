//go:build e2e

package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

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
