package controller_test

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/scram"
)

func TestAdministratorIsNotMadeOfAnothersPassword(t *testing.T) {
	d := cluster(t)
	marked := func(n int) scram.Credentials { return scram.Credentials{scram.SHA256: {Iterations: n}} }
	want := func(mark int, super bool) {
		t.Helper()
		if u := d.Security().Users["root"]; len(u.Credentials) != 1 || u.Credentials[scram.SHA256].Iterations != mark || u.Super != super {
			t.Errorf("got %+v, want credential %d and %v", u, mark, super)
		}
	}
	must(t, controller.AlterUser(d, "root", nil, scram.Credentials{scram.SHA512: {}}))
	must(t, controller.EnsureSuperuser(d, "root", marked(1)))
	want(1, true)
	must(t, controller.AlterUser(d, "root", nil, marked(2)))
	must(t, controller.EnsureSuperuser(d, "root", marked(1)))
	want(2, true)
	must(t, controller.AlterUser(d, "root", []string{scram.SHA256}, nil))
	must(t, controller.AlterUser(d, "root", nil, marked(3)))
	want(3, false)
	wantError(t, controller.EnsureSuperuser(d, "ANONYMOUS", marked(1)), kerr.UnacceptableCredential)
}

func TestACLsOfOneResourceAreBounded(t *testing.T) {
	d, p := cluster(t), acl.Pattern{Kind: acl.Topic, Name: "t", Match: acl.Literal}
	entry := func(n int) acl.Entry {
		return acl.Entry{Principal: acl.UserPrefix + strconv.Itoa(n), Host: acl.Wildcard, Operation: acl.Read, Permission: acl.Allow}
	}
	var entries []acl.Entry
	for n := range 3999 {
		entries = append(entries, entry(n))
	}
	d.PutACLs(p, entries)
	must(t, controller.AddACL(d, p, entry(3999)))
	must(t, controller.AddACL(d, p, entry(0)))
	wantError(t, controller.AddACL(d, p, entry(4000)), kerr.PolicyViolation)
}
