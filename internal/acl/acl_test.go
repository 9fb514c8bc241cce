package acl

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// tableOf reads ACLs on topics, as "allow User:a HOST read NAME". A name that ends in + is a prefix.
func tableOf(t *testing.T, lines ...string) Table {
	table := Table{}
	for _, line := range lines {
		f := strings.Fields(line)
		p, e := Pattern{Topic, f[4], Literal}, Entry{Principal: f[1], Host: f[2]}
		if name, ok := strings.CutSuffix(p.Name, "+"); ok {
			p.Name, p.Match = name, Prefixed
		}
		e.Permission, _ = kmsg.ParseACLPermissionType(f[0])
		e.Operation, _ = kmsg.ParseACLOperation(f[3])
		if err := Check(p, e); err != nil {
			t.Fatal(err)
		}
		table[p] = append(table[p], e)
	}
	return table
}

func (o Operations) names() string {
	var names []string
	for op := Read; op <= IdempotentWrite; op++ {
		if o.Has(op) {
			names = append(names, op.String())
		}
	}
	return strings.Join(names, " ")
}

var alice = Subject{"User:a", netip.MustParseAddr("192.0.2.7")}

func TestAllowed(t *testing.T) {
	all := everything.names()
	for acls, want := range map[string]string{
		"allow User:a * read orders":                                     "READ DESCRIBE",
		"allow User:a * write *":                                         "WRITE DESCRIBE",
		"allow User:* * delete ord+":                                     "DELETE DESCRIBE",
		"allow User:a * alter orders+":                                   "ALTER DESCRIBE",
		"allow User:a * create orders":                                   "CREATE",
		"allow User:a * alterconfigs orders":                             "DESCRIBE_CONFIGS ALTER_CONFIGS",
		"allow User:a * all o+":                                          all,
		"allow User:a * read o+; allow User:a * write order+":            "READ WRITE DESCRIBE",
		"allow User:a * all order; allow User:a * all orders2+":          "",
		"allow User:a * all *+; allow User:a * all Orders":               "",
		"allow User:b * all orders; allow Group:a * all orders":          "",
		"allow User:a * read orders; deny User:a * read *":               "DESCRIBE",
		"allow User:a * read *; deny User:* * describe or+":              "READ",
		"allow User:a * read orders; deny User:a * all o+":               "",
		"allow User:a * read orders; deny User:b * all orders":           "READ DESCRIBE",
		"allow User:a 192.0.2.7 create *; allow User:a 192.0.2.8 read *": "CREATE",
		"allow User:a ::ffff:192.0.2.7 create *":                         "CREATE",
		"allow User:a * read *; deny User:a 192.0.2.0/24 all *":          "",
		"allow User:a * read *; deny User:a ::ffff:192.0.2.0/120 all *":  "",
		"allow User:a * create *; deny User:a 192.0.3.0/24 all *":        "CREATE",
	} {
		a := NewAuthorizer(tableOf(t, strings.Split(acls, "; ")...), nil, false)
		if got := a.Allowed(alice, Topic, "orders").names(); got != want {
			t.Errorf("%s: got %q, want %q", acls, got, want)
		}
		if got := a.Allowed(alice, Group, "orders"); got != 0 {
			t.Errorf("%s: a group of that name gets %q", acls, got.names())
		}
	}
}

func TestWhoNeedsNoACL(t *testing.T) {
	table := tableOf(t, "deny User:* * all secret+", "allow User:b * read theirs")
	for _, c := range []struct {
		a     *Authorizer
		topic string
		want  Operations
	}{
		{nil, "secret", everything},
		{NewAuthorizer(table, []string{"User:a"}, false), "secret", everything},
		{NewAuthorizer(table, []string{"User:b"}, false), "other", 0},
		{NewAuthorizer(table, nil, true), "other", everything},
		{NewAuthorizer(table, nil, true), "secrets", 0},
		{NewAuthorizer(table, nil, true), "theirs", 0},
	} {
		if got := c.a.Allowed(alice, Topic, c.topic); got != c.want {
			t.Errorf("%+v: got %q", c, got.names())
		}
	}
}

func TestAllowsSome(t *testing.T) {
	for acls, want := range map[string]bool{
		"allow User:a * write t":                          true,
		"allow User:* * all *":                            true,
		"allow User:a * write t+; deny User:a * write t":  true,
		"allow User:a * write *; deny User:a * write t+":  true,
		"allow User:a * write tt; deny User:a * write t+": false,
		"allow User:a * write t+; deny User:a * write *":  false,
		"allow User:a * read t; allow User:b * write t":   false,
	} {
		if got := NewAuthorizer(tableOf(t, strings.Split(acls, "; ")...), nil, false).AllowsSome(alice, Topic, Write); got != want {
			t.Errorf("%s: got %v", acls, got)
		}
	}
}

func TestCheckRefuses(t *testing.T) {
	for name, spoil := range map[string]func(*Pattern, *Entry){
		"any kind":        func(p *Pattern, _ *Entry) { p.Kind = kmsg.ACLResourceTypeAny },
		"match":           func(p *Pattern, _ *Entry) { p.Match = kmsg.ACLResourcePatternTypeMatch },
		"no name":         func(p *Pattern, _ *Entry) { p.Name = "" },
		"long name":       func(p *Pattern, _ *Entry) { p.Name = strings.Repeat("x", MaxNameBytes+1) },
		"half a rune":     func(p *Pattern, e *Entry) { p.Name, e.Principal = "\xc3", "\xa9:a" },
		"another cluster": func(p *Pattern, _ *Entry) { p.Kind = Cluster },
		"any operation":   func(_ *Pattern, e *Entry) { e.Operation = kmsg.ACLOperationAny },
		"new operation":   func(_ *Pattern, e *Entry) { e.Operation = 31 },
		"any permission":  func(_ *Pattern, e *Entry) { e.Permission = kmsg.ACLPermissionTypeAny },
		"bare name":       func(_ *Pattern, e *Entry) { e.Principal = "a" },
		"host's name":     func(_ *Pattern, e *Entry) { e.Host = "localhost" },
	} {
		p, e := Pattern{Topic, "t", Literal}, Entry{"User:a", Wildcard, Read, Allow}
		if spoil(&p, &e); Check(p, e) == nil {
			t.Errorf("%s is taken", name)
		}
	}
}

func TestFilter(t *testing.T) {
	table := tableOf(t, "allow User:a * read orders", "deny User:b ::1 all orders", "allow User:a * write ord+", "allow User:* * read *", "allow User:a * read other")
	for name, c := range map[string]struct {
		narrow func(*Filter)
		want   int
	}{
		"all":  {func(*Filter) {}, 5},
		"name": {func(f *Filter) { f.ResourceName = new("orders") }, 2},
		"match": {func(f *Filter) {
			f.ResourceName, f.ResourcePatternType = new("orders"), kmsg.ACLResourcePatternTypeMatch
		}, 4},
		"prefixed":   {func(f *Filter) { f.ResourcePatternType = Prefixed }, 1},
		"kind":       {func(f *Filter) { f.ResourceType = Group }, 0},
		"principal":  {func(f *Filter) { f.Principal = new("User:a") }, 3},
		"host":       {func(f *Filter) { f.Host = new("::1") }, 1},
		"operation":  {func(f *Filter) { f.Operation = Read }, 3},
		"permission": {func(f *Filter) { f.PermissionType = Deny }, 1},
	} {
		f := Filter{ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny}
		c.narrow(&f)
		got := 0
		for p, entries := range table {
			for _, e := range entries {
				if f.Selects(p, e) {
					got++
				}
			}
		}
		if got != c.want || f.Check() != nil {
			t.Errorf("%s: selects %d, want %d (%v)", name, got, c.want, f.Check())
		}
	}
	if new(Filter).Check() == nil {
		t.Error("a filter of unknown values is taken")
	}
}
