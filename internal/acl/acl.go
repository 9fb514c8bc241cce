// Package acl is Kafka's model of who may do what: entries that allow or deny an operation to a
// principal at a host, attached to literal or prefixed names of resources.
package acl

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Names with a meaning of their own.
const (
	ClusterName = "kafka-cluster" // of the one resource of type Cluster
	Wildcard    = "*"             // as a literal name or a host
	UserPrefix  = "User:"
	Anyone      = UserPrefix + Wildcard
	Anonymous   = UserPrefix + "ANONYMOUS"

	// MaxNameBytes bounds a resource's name and a principal.
	MaxNameBytes = 1024
)

type (
	// Kind is a type of resource.
	Kind = kmsg.ACLResourceType
	// Operation is what is done to one.
	Operation = kmsg.ACLOperation
)

// The kinds of resource.
const (
	Topic           = kmsg.ACLResourceTypeTopic
	Group           = kmsg.ACLResourceTypeGroup
	Cluster         = kmsg.ACLResourceTypeCluster
	TransactionalID = kmsg.ACLResourceTypeTransactionalId
)

// The operations.
const (
	All             = kmsg.ACLOperationAll
	Read            = kmsg.ACLOperationRead
	Write           = kmsg.ACLOperationWrite
	Create          = kmsg.ACLOperationCreate
	Delete          = kmsg.ACLOperationDelete
	Alter           = kmsg.ACLOperationAlter
	Describe        = kmsg.ACLOperationDescribe
	ClusterAction   = kmsg.ACLOperationClusterAction
	DescribeConfigs = kmsg.ACLOperationDescribeConfigs
	AlterConfigs    = kmsg.ACLOperationAlterConfigs
	IdempotentWrite = kmsg.ACLOperationIdempotentWrite
)

// The kinds of pattern, and of entry.
const (
	Literal  = kmsg.ACLResourcePatternTypeLiteral
	Prefixed = kmsg.ACLResourcePatternTypePrefixed
	Allow    = kmsg.ACLPermissionTypeAllow
	Deny     = kmsg.ACLPermissionTypeDeny
)

// A Pattern stands for one resource or many.
type Pattern struct {
	Kind  Kind                        `json:"resource_type"`
	Name  string                      `json:"name"`
	Match kmsg.ACLResourcePatternType `json:"pattern_type"`
}

// An Entry says what a principal may or may not do to the resources of a pattern.
type Entry struct {
	Principal  string                 `json:"principal"`
	Host       string                 `json:"host"` // Wildcard, an IP address or a CIDR range
	Operation  Operation              `json:"operation"`
	Permission kmsg.ACLPermissionType `json:"permission"`
}

// A Table is a cluster's entries. No pattern in it has none.
type Table map[Pattern][]Entry

func (p Pattern) covers(name string) bool {
	if p.Match == Prefixed {
		return strings.HasPrefix(name, p.Name)
	}
	return p.Name == name || p.Name == Wildcard
}

// Check says why an entry cannot be stored under a pattern.
func Check(p Pattern, e Entry) error {
	kind, user, typed := strings.Cut(e.Principal, ":")
	switch {
	case p.Kind < Topic || p.Kind > kmsg.ACLResourceTypeUser, p.Match != Literal && p.Match != Prefixed:
		return fmt.Errorf("an ACL cannot have the resource type %v with the pattern type %v", p.Kind, p.Match)
	case e.Operation < All || e.Operation > kmsg.ACLOperationDescribeTokens, e.Permission != Allow && e.Permission != Deny:
		return fmt.Errorf("an ACL cannot have the operation %v with the permission %v", e.Operation, e.Permission)
	case p.Name == "" || len(p.Name) > MaxNameBytes || len(e.Principal) > MaxNameBytes:
		return fmt.Errorf("a resource's name and a principal have from 1 to %d bytes", MaxNameBytes)
	case !utf8.ValidString(p.Name) || !utf8.ValidString(e.Principal):
		return errors.New("a resource's name and a principal must be UTF-8")
	case p.Kind == Cluster && p.Name != ClusterName:
		return errors.New("the cluster's name in an ACL is " + ClusterName)
	case !typed || kind == "" || user == "":
		return fmt.Errorf("%q is not a principal: write User:NAME", e.Principal)
	case e.Host != Wildcard && !hostRange(e.Host).IsValid():
		// Kafka takes a host's name, and never matches it. A denial would then deny nothing.
		return fmt.Errorf("%.100q is not *, an IP address or a CIDR range", e.Host)
	}
	return nil
}

// hostRange is the zero value for what is neither an address nor a range.
func hostRange(host string) netip.Prefix {
	if addr, err := netip.ParseAddr(host); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
	}
	prefix, _ := netip.ParsePrefix(host)
	if prefix.Addr().Is4In6() { // a client's address never has that form
		return netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix
}

// A Filter selects entries. A nil string, and the value Any of each other field, stand for all.
type Filter kmsg.DeleteACLsRequestFilter

// Check refuses a filter with a value that the protocol does not have.
func (f *Filter) Check() error {
	if slices.Contains([]string{f.ResourceType.String(), f.ResourcePatternType.String(), f.Operation.String(), f.PermissionType.String()}, "UNKNOWN") {
		return errors.New("the filter has an unknown resource type, pattern type, operation or permission")
	}
	return nil
}

// Selects says whether the filter takes an entry.
func (f *Filter) Selects(p Pattern, e Entry) bool {
	name := is(f.ResourceName, p.Name) && (f.ResourcePatternType == kmsg.ACLResourcePatternTypeAny || f.ResourcePatternType == p.Match)
	if f.ResourcePatternType == kmsg.ACLResourcePatternTypeMatch {
		name = f.ResourceName == nil || p.covers(*f.ResourceName)
	}
	return name && is(f.Principal, e.Principal) && is(f.Host, e.Host) &&
		(f.ResourceType == kmsg.ACLResourceTypeAny || f.ResourceType == p.Kind) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == e.Operation) &&
		(f.PermissionType == kmsg.ACLPermissionTypeAny || f.PermissionType == e.Permission)
}

func is(want *string, got string) bool { return want == nil || *want == got }
