package broker_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"
)

func (b *secured) status(path string, config *tls.Config, login ...string) int {
	b.t.Helper()
	status, _ := httpGetAs(b.t, b.Broker, path, config, login...)
	return status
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
	b := start(t, withHTTP)
	for path, want := range map[string]string{"/healthz": "200 ok\n", "/readyz": "200 ok\n", "/nothing": "404 404 page not found\n"} {
		status, body := httpGet(t, b, path)
		wantEqual(t, path, fmt.Sprint(status, " ", body), want)
	}
}
