package httpapi_test

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/weir-mq/weir/broker/httpapi"
	"github.com/weir-mq/weir/internal/acl"
)

// serve returns a function that gets a path, and wants a status and the start of a body. Its headers
// are "Name: value", in which PORT stands for the server's.
func serve(t *testing.T, o httpapi.Options) func(path string, status int, prefix string, headers ...string) {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	o.Logger = slog.Default()
	server := httpapi.Serve(l, o)
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return func(path string, status int, prefix string, headers ...string) {
		t.Helper()
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+l.Addr().String()+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, header := range headers {
			name, value, _ := strings.Cut(strings.ReplaceAll(header, "PORT", req.URL.Port()), ": ")
			req.Header.Set(name, value)
		}
		req.Host = req.Header.Get("Host")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body)
		if err := errors.Join(err, resp.Body.Close()); err != nil || resp.StatusCode != status || !strings.HasPrefix(string(body), prefix) {
			t.Errorf("%s %q: got %s, %.100q and %v, want status %d and %q", path, headers, resp.Status, body, err, status, prefix)
		}
	}
}

type superuser struct{ httpapi.User }

func (superuser) May(acl.Operation, acl.Kind, string) bool   { return true }
func (superuser) Need(acl.Operation, acl.Kind, string) error { return nil }

func anyone(*http.Request) (httpapi.User, error) { return superuser{}, nil }

func TestOtherSitesMayOnlyLinkToTheConsole(t *testing.T) {
	get := serve(t, httpapi.Options{LogIn: anyone})
	for _, site := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"} {
		get("/", http.StatusOK, "<!doctype html>", site, "Sec-Fetch-Dest: document")
		get("/", http.StatusForbidden, "this port", site, "Sec-Fetch-Dest: iframe")
		get("/api/topics", http.StatusForbidden, "this port", site, "Sec-Fetch-Dest: document")
		get("/console/main.js", http.StatusForbidden, "this port", site, "Sec-Fetch-Dest: script")
	}
	get("/console/main.js", http.StatusOK, "", "Sec-Fetch-Site: same-origin", "Sec-Fetch-Dest: script")
}

func TestAliveButNotReady(t *testing.T) {
	get := serve(t, httpapi.Options{Ready: func() error { return errors.New("storage has failed") }})
	get("/healthz", http.StatusOK, "ok")
	get("/readyz", http.StatusServiceUnavailable, "storage has failed")
}

func TestProfilesAreOptIn(t *testing.T) {
	const gzipped = "\x1f\x8b"
	serve(t, httpapi.Options{})("/debug/pprof/heap", http.StatusNotFound, "")
	get := serve(t, httpapi.Options{Profiles: true, LogIn: anyone})
	get("/debug/pprof/heap", http.StatusOK, gzipped)
	get("/debug/pprof/mutex?debug=1", http.StatusOK, "--- mutex:")
	get("/debug/pprof/profile?seconds=0.01", http.StatusOK, gzipped)
	get("/debug/pprof/profile?seconds=601", http.StatusBadRequest, "seconds must")
}

func TestForeignHostsAndOriginsAreRefused(t *testing.T) {
	get := serve(t, httpapi.Options{})
	for _, host := range []string{"localhost:PORT", "LOCALHOST", "127.0.0.1:PORT", "[::1]:PORT"} {
		get("/healthz", http.StatusOK, "ok", "Host: "+host)
		get("/healthz", http.StatusOK, "ok", "Host: "+host, "Origin: http://"+host)
	}
	for _, host := range []string{"other.example:PORT", "localhost.other.example", "127.0.0.1.other.example", "192.0.2.1:PORT"} {
		get("/healthz", http.StatusForbidden, "this port answers only", "Host: "+host)
		get("/healthz", http.StatusForbidden, "this port answers only", "Host: "+host, "Origin: http://"+host)
	}
	for _, origin := range []string{"http://other.example:PORT", "http://127.0.0.1:1", "null", "::"} {
		get("/healthz", http.StatusForbidden, "this port does not answer", "Origin: "+origin)
	}
}
