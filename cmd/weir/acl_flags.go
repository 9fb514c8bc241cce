package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

// aclFlags stand for every combination of their values. None is a list to cobra, which would take an empty
// value for no value, and so widen a deletion. Nor could a name then have a comma, as a certificate's subject does.
type aclFlags struct {
	allow, deny                                  aclSubjects
	topics, groups, transactionalIDs, operations []string
	cluster                                      bool
	pattern                                      string
}

type aclSubjects struct{ principals, hosts []string }

func newACLFlags(cmd *cobra.Command, pattern, patterns string) *aclFlags {
	a, flags := new(aclFlags), cmd.Flags()
	flags.StringArrayVar(&a.allow.principals, "allow-principal", nil, "A `user` who is allowed, or * for all; may be repeated, as may the others")
	flags.StringArrayVar(&a.deny.principals, "deny-principal", nil, "A `user` who is denied, whatever else allows")
	flags.StringArrayVar(&a.allow.hosts, "allow-host", nil, "The IP `address` or CIDR range from which they are allowed")
	flags.StringArrayVar(&a.deny.hosts, "deny-host", nil, "The IP `address` or CIDR range from which they are denied")
	flags.StringArrayVar(&a.operations, "operation", nil, "The `operations`, with commas: "+operationNames)
	flags.StringArrayVar(&a.topics, "topic", nil, "The `topics`, with commas, or * for all")
	flags.StringArrayVar(&a.groups, "group", nil, "A `group`, or * for all")
	flags.StringArrayVar(&a.transactionalIDs, "transactional-id", nil, "A transactional `id`, or * for all")
	flags.BoolVar(&a.cluster, "cluster", false, "The cluster itself")
	flags.StringVar(&a.pattern, "resource-pattern-type", pattern, "How names are meant: "+patterns)
	return a
}

const operationNames = "all, read, write, create, delete, alter, describe, describe-configs, alter-configs, cluster-action or idempotent-write"

// filters returns the combinations. What no flag names is left open.
func (a *aclFlags) filters() (filters []acl.Filter, err error) {
	pattern, err := kmsg.ParseACLResourcePatternType(a.pattern)
	if err != nil {
		return nil, fmt.Errorf("there is no --resource-pattern-type %q: use literal or prefixed, or to select ACLs also any or match", a.pattern)
	}
	operations := []acl.Operation{kmsg.ACLOperationAny}
	for i, name := range atCommas(a.operations) {
		operation, err := kmsg.ParseACLOperation(name)
		if err != nil {
			return nil, fmt.Errorf("there is no --operation %q: use %s", name, operationNames)
		}
		operations = append(operations[:i], operation)
	}
	for _, f := range a.resources(pattern) {
		for _, subject := range a.subjects() {
			for _, operation := range operations {
				f.Principal, f.Host, f.PermissionType, f.Operation = subject.Principal, subject.Host, subject.PermissionType, operation
				filters = append(filters, f)
			}
		}
	}
	return filters, nil
}

func (a *aclFlags) resources(pattern kmsg.ACLResourcePatternType) (resources []acl.Filter) {
	add := func(kind acl.Kind, pattern kmsg.ACLResourcePatternType, names ...string) {
		for _, name := range names {
			resources = append(resources, acl.Filter{ResourceType: kind, ResourceName: &name, ResourcePatternType: pattern})
		}
	}
	add(acl.Topic, pattern, atCommas(a.topics)...)
	add(acl.Group, pattern, a.groups...)
	add(acl.TransactionalID, pattern, a.transactionalIDs...)
	if a.cluster && pattern == acl.Prefixed {
		add(acl.Cluster, acl.Literal, acl.ClusterName)
	} else if a.cluster {
		add(acl.Cluster, pattern, acl.ClusterName)
	}
	if resources == nil {
		return []acl.Filter{{ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: pattern}}
	}
	return resources
}

func (a *aclFlags) subjects() (subjects []acl.Filter) {
	add := func(permission kmsg.ACLPermissionType, s aclSubjects) {
		for _, principal := range orOpen(s.principals) {
			if principal != nil && !strings.HasPrefix(*principal, acl.UserPrefix) {
				principal = new(acl.UserPrefix + *principal)
			}
			for _, host := range orOpen(s.hosts) {
				if principal != nil || host != nil {
					subjects = append(subjects, acl.Filter{Principal: principal, Host: host, PermissionType: permission})
				}
			}
		}
	}
	add(acl.Allow, a.allow)
	add(acl.Deny, a.deny)
	if subjects == nil {
		return []acl.Filter{{PermissionType: kmsg.ACLPermissionTypeAny}}
	}
	return subjects
}

// entries returns the combinations as ACLs, in which only the host may be left open. One bad one fails them all.
func (a *aclFlags) entries() (entries []aclEntry, _ error) {
	filters, err := a.filters()
	for _, f := range filters {
		switch {
		case f.Principal == nil:
			return nil, errors.New("say for whom with --allow-principal or --deny-principal; --allow-host and --deny-host each go with their own")
		case f.Operation == kmsg.ACLOperationAny:
			return nil, errors.New("say what with --operation: " + operationNames)
		case f.ResourceName == nil:
			return nil, errors.New("say on what with --topic, --group, --transactional-id or --cluster")
		case f.Host == nil:
			f.Host = new(acl.Wildcard)
		}
		e := aclEntry{
			Entry:   acl.Entry{Principal: *f.Principal, Host: *f.Host, Operation: f.Operation, Permission: f.PermissionType},
			Pattern: acl.Pattern{Kind: f.ResourceType, Name: *f.ResourceName, Match: f.ResourcePatternType},
		}
		if err := acl.Check(e.Pattern, e.Entry); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, err
}

func atCommas(values []string) (items []string) {
	for _, value := range values {
		items = append(items, strings.Split(value, ",")...)
	}
	return items
}

// orOpen returns each value, or for none a lone nil.
func orOpen(values []string) []*string {
	each := make([]*string, max(len(values), 1))
	for i := range values {
		each[i] = &values[i]
	}
	return each
}
