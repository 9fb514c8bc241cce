package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/weir-mq/weir/broker/httpapi"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/scram"
)

// This test is inside the package so that it can choose the client's address.
func TestHTTPLoginsFromOtherHosts(t *testing.T) {
	credentials, err := scram.FromPassword("password")
	if err != nil {
		t.Fatal(err)
	}
	d := new(meta.Image).Draft()
	d.PutUser("alice", meta.User{Credentials: credentials})
	d.PutACLs(acl.Pattern{Kind: acl.Cluster, Name: acl.ClusterName, Match: acl.Literal}, []acl.Entry{
		{Principal: acl.Anyone, Host: acl.Wildcard, Operation: acl.All, Permission: acl.Allow},
		{Principal: acl.Anyone, Host: "fe80::/10", Operation: acl.All, Permission: acl.Deny},
	})
	im, b := d.Finish(), &Broker{settings: &config.Broker{Security: config.Security{On: true}}, log: slog.New(slog.DiscardHandler), turns: newTurns()}
	b.serveImage(im, b.policyOf(im))
	for _, c := range []struct {
		from  string
		state *tls.ConnectionState
		want  error
	}{
		{"192.0.2.1:1", nil, httpapi.ErrNeedsTLS},
		{"192.0.2.1:1", new(tls.ConnectionState), nil},
		{"[fe80::1%eth0]:1", new(tls.ConnectionState), kerr.ClusterAuthorizationFailed},
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		r.RemoteAddr, r.TLS = c.from, c.state
		r.SetBasicAuth("alice", "password")
		user, err := b.logInHTTP(r)
		if err == nil {
			err = user.Need(acl.Alter, acl.Cluster, acl.ClusterName)
		}
		if !errors.Is(err, c.want) {
			t.Errorf("from %s: got %v, want %v", c.from, err, c.want)
		}
	}

	// With no turn to hash to be had, only the password that was found right gets in, and only until the users change.
	b.turns.passwords = semaphore.NewWeighted(0)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	wantLogIn := func(name, password string, want error) {
		t.Helper()
		r := httptest.NewRequestWithContext(ended, http.MethodGet, "https://localhost/", nil)
		r.SetBasicAuth(name, password)
		if _, err := b.logInHTTP(r); !errors.Is(err, want) {
			t.Errorf("%s with %q: got %v, want %v", name, password, err, want)
		}
	}
	wantLogIn("alice", "password", nil)
	wantLogIn("alice", "passwort", context.Canceled)
	wantLogIn("bob", "password", context.Canceled)
	d = im.Draft()
	d.PutUser("alice", meta.User{})
	im = d.Finish()
	b.serveImage(im, b.policyOf(im))
	wantLogIn("alice", "password", context.Canceled)
}
