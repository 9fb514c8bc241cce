package acl

import (
	"net/netip"
	"slices"
)

// A Subject is who asks, and from where.
type Subject struct {
	Principal string
	Host      netip.Addr
}

// Operations is a set of them, in the protocol's form: a bit for each.
type Operations int32

const everything Operations = -1

// Has says whether the set has an operation.
func (o Operations) Has(op Operation) bool { return o&(1<<op) != 0 }

// An Authorizer judges by one table. It is immutable. A nil one allows everything.
type Authorizer struct {
	table         Table
	prefixLengths []int // of the prefixed patterns, ascending
	supers        []string
	openIfNone    bool
}

// NewAuthorizer indexes a table, which must not change afterwards. The super principals may do
// everything. With openIfNone, so may anyone to a resource that no entry is about.
func NewAuthorizer(table Table, supers []string, openIfNone bool) *Authorizer {
	a := &Authorizer{table: table, supers: supers, openIfNone: openIfNone}
	for p := range table {
		if p.Match == Prefixed {
			a.prefixLengths = append(a.prefixLengths, len(p.Name))
		}
	}
	slices.Sort(a.prefixLengths)
	a.prefixLengths = slices.Compact(a.prefixLengths)
	return a
}

// Allowed returns all that a subject may do to a resource. A denial beats whatever allows.
func (a *Authorizer) Allowed(s Subject, kind Kind, name string) Operations {
	if a == nil || slices.Contains(a.supers, s.Principal) {
		return everything
	}
	var allowed, denied Operations
	none := true
	apply := func(p Pattern) {
		for _, e := range a.table[p] {
			if none = false; !e.isAbout(s) {
				continue
			}
			if e.Permission == Allow {
				allowed |= only(e.Operation) | implied(e.Operation)
			} else {
				denied |= only(e.Operation)
			}
		}
	}
	apply(Pattern{kind, name, Literal})
	apply(Pattern{kind, Wildcard, Literal})
	for _, n := range a.prefixLengths {
		if n > len(name) {
			break
		}
		apply(Pattern{kind, name[:n], Prefixed})
	}
	if none && a.openIfNone {
		return everything
	}
	return allowed &^ denied
}

// AllowsSome says whether there could be a resource of a kind to which the subject may do op.
func (a *Authorizer) AllowsSome(s Subject, kind Kind, op Operation) bool {
	if a.Allowed(s, kind, "").Has(op) { // no pattern but the wildcard covers that name
		return true
	}
	for p := range a.table {
		if p.Match == Prefixed {
			p.Name += "\x00" // a name that only prefixes cover
		}
		if p.Kind == kind && a.Allowed(s, kind, p.Name).Has(op) {
			return true
		}
	}
	return false
}

func (e Entry) isAbout(s Subject) bool {
	return (e.Principal == s.Principal || e.Principal == Anyone) && (e.Host == Wildcard || hostRange(e.Host).Contains(s.Host))
}

func only(op Operation) Operations {
	if op == All {
		return everything
	}
	return 1 << op
}

// implied is what comes with being allowed an operation.
func implied(op Operation) Operations {
	switch op {
	case Read, Write, Delete, Alter:
		return only(Describe)
	case AlterConfigs:
		return only(DescribeConfigs)
	}
	return 0
}
