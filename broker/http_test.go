package broker_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"testing"
)

// status gets a path of the HTTP port, over TLS if config is set, and with a name and a password if they are given.
func (b *secured) status(path string, config *tls.Config, login ...string) int {
	scheme := map[bool]string{false: "http://", true: "https://"}[config != nil]
	req, err := http.NewRequestWithContext(b.t.Context(), http.MethodGet, scheme+b.HTTPAddr()+path, nil)
	must(b.t, err)
	if login != nil {
		req.SetBasicAuth(login[0], login[1])
	}
	resp, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(req)
	must(b.t, err)
	must(b.t, resp.Body.Close())
	wantEqual(b.t, "it asks for a login", resp.Header.Get("WWW-Authenticate") != "", resp.StatusCode == http.StatusUnauthorized)
	return resp.StatusCode
}

const restrictedPath = "/debug/pprof/threadcreate"

func TestHTTPFollowsTheUsersAndACLs(t *testing.T) {
	for _, scheme := range []string{"", "https://"} {
		b := startSecured(t, "http.listener="+scheme+"127.0.0.1:0", "http.pprof=true")
		config := map[string]*tls.Config{"https://": b.ca.trusting("")}[scheme]
		b.admin.putUser("alice")
		b.admin.grant("alice", "Describe Cluster")
		wantEqual(t, "liveness", b.status("/healthz", config), http.StatusOK)
		wantEqual(t, "readiness", b.status("/readyz", config), http.StatusOK)
		wantEqual(t, "no login", b.status(restrictedPath, config), http.StatusUnauthorized)
		wantEqual(t, "no such user", b.status(restrictedPath, config, password, ""), http.StatusUnauthorized)
		wantEqual(t, "no right", b.status(restrictedPath, config, "alice", password), http.StatusForbidden)
		b.admin.grant("alice", "Alter Cluster")
		wantEqual(t, "a wrong password", b.status(restrictedPath, config, "alice", password+"?"), http.StatusUnauthorized)
		wantEqual(t, "with the right", b.status(restrictedPath, config, "alice", password), http.StatusOK)
	}
}

func TestHTTPTakesAClientsCertificate(t *testing.T) {
	b := startSecured(t, "http.listener=https://127.0.0.1:0", "http.pprof=true", "ssl.client.auth=required")
	b.admin.grant("CN=alice,O=Weir", "Alter Cluster")
	wantEqual(t, "a probe", b.status("/healthz", b.ca.trusting("")), http.StatusOK)
	wantEqual(t, "no certificate", b.status(restrictedPath, b.ca.trusting("")), http.StatusUnauthorized)
	wantEqual(t, "no right", b.status(restrictedPath, b.ca.trusting(b.ca.issue("bob"))), http.StatusForbidden)
	wantEqual(t, "with the right", b.status(restrictedPath, b.ca.trusting(b.ca.issue("alice"))), http.StatusOK)
}

func TestHealthProbes(t *testing.T) {
	wantEqual(t, "address when off", start(t).HTTPAddr(), "")
	b := start(t, "http.listener=127.0.0.1:0")
	for path, want := range map[string]string{"/healthz": "200 OK: ok\n", "/readyz": "200 OK: ok\n", "/nothing": "404 Not Found: 404 page not found\n"} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+b.HTTPAddr()+path, nil)
		must(t, err)
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		body, err := io.ReadAll(resp.Body)
		must(t, errors.Join(err, resp.Body.Close()))
		wantEqual(t, path, resp.Status+": "+string(body), want)
	}
}
