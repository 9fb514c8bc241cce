package meta_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
)

func TestEveryNameAndKindOfACLIsStored(t *testing.T) {
	s := newEmbedded(t)()
	w := claim(t, s, 1)
	must(t, update(t, w, func(d *meta.Draft) {
		for n, name := range []string{"a/b", "..", "default", "\x00", "CN=é,O=\"x\""} {
			secure(d, name, n+1)
		}
		for kind := acl.Topic; kind <= kmsg.ACLResourceTypeUser; kind++ {
			var entries []acl.Entry
			for op := acl.All; op <= kmsg.ACLOperationDescribeTokens; op++ {
				entries = append(entries, acl.Entry{Principal: acl.Anyone, Host: "::1", Operation: op, Permission: acl.Allow})
			}
			d.PutACLs(acl.Pattern{Kind: kind, Name: acl.Wildcard, Match: acl.Literal}, entries)
		}
	}))
	im := load(t, s, nil)
	wantSameImage(t, im, w.Image())
	if got := im.Security().Count(); got != 5*3+6 {
		t.Errorf("%d records", got)
	}
}

// Brokers build their authorizer again, and groups look at their topics again, when the pointer changes.
func TestSecurityKeepsItsPointerAndItsSecret(t *testing.T) {
	s := newEmbedded(t)()
	w := claim(t, s, 1)
	must(t, update(t, w, func(d *meta.Draft) { secure(d, "a", 1) }))
	first, written := load(t, s, nil), w.Image().Security()
	must(t, update(t, w, func(d *meta.Draft) {
		d.EnsureSecret()
		d.PutTopic(newTopic(1, "t", 1))
	}))
	if load(t, s, first).Security() != first.Security() || w.Image().Security() != written {
		t.Error("a new topic gave a new Security")
	}
	must(t, update(t, w, func(d *meta.Draft) { unsecure(d, "a") }))
	if was, is := first.Security(), load(t, s, first).Security(); was.Count() != 3 || is.Count() != 0 || was.Secret == "" || is.Secret != was.Secret {
		t.Errorf("%+v became %+v", was, is)
	}
}
