package main

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAUsersMechanismsChangeOneByOneOnlyWhereTheyMust(t *testing.T) {
	const denial = "denied by the ACLs on the cluster"
	for _, c := range []struct {
		answers       []error
		sent, failure string
	}{
		{[]error{nil}, "[[a b]]", ""},
		{[]error{kerr.ClusterAuthorizationFailed}, "[[a b]]", "^" + denial},
		{[]error{kerr.DuplicateResource, nil, nil}, "[[a b] [a] [b]]", ""},
		{[]error{kerr.DuplicateResource, kerr.DuplicateResource}, "[[a b] [a]]", "^DUPLICATE_RESOURCE"},
		{[]error{kerr.DuplicateResource, nil, kerr.ClusterAuthorizationFailed}, "[[a b] [a] [b]]", "^only some .*" + denial},
	} {
		var sent [][]string
		err := alterUser("ann", []string{"a", "b"}, func(changes []string) (kadm.AlteredUserSCRAMs, error) {
			sent = append(sent, changes)
			return kadm.AlteredUserSCRAMs{"ann": {Err: c.answers[len(sent)-1]}}, nil
		})
		if fmt.Sprint(sent) != c.sent || (err == nil) != (c.failure == "") || err != nil && !regexp.MustCompile(c.failure).MatchString(errorText(err)) {
			t.Errorf("with the answers %v, it sent %v and gave %v; want %s and %q", c.answers, sent, err, c.sent, c.failure)
		}
	}
}
