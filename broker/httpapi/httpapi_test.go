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
)

// serve returns a function that gets a path, and wants a status and the start of a body.
func serve(t *testing.T, o httpapi.Options) func(path string, status int, prefix string) {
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
	return func(path string, status int, prefix string) {
		t.Helper()
		resp, err := http.Get("http://" + l.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body)
		if err := errors.Join(err, resp.Body.Close()); err != nil || resp.StatusCode != status || !strings.HasPrefix(string(body), prefix) {
			t.Errorf("%s: got %s, %.100q and %v, want status %d and %q", path, resp.Status, body, err, status, prefix)
		}
	}
}

func TestAliveButNotReady(t *testing.T) {
	get := serve(t, httpapi.Options{Ready: func() error { return errors.New("storage has failed") }})
	get("/healthz", http.StatusOK, "ok")
	get("/readyz", http.StatusServiceUnavailable, "storage has failed")
}

func TestProfilesAreOptIn(t *testing.T) {
	const gzipped = "\x1f\x8b"
	serve(t, httpapi.Options{})("/debug/pprof/heap", http.StatusNotFound, "")
	get := serve(t, httpapi.Options{Profiles: true})
	get("/debug/pprof/heap", http.StatusOK, gzipped)
	get("/debug/pprof/mutex?debug=1", http.StatusOK, "--- mutex:")
	get("/debug/pprof/profile?seconds=0.01", http.StatusOK, gzipped)
	get("/debug/pprof/profile?seconds=601", http.StatusBadRequest, "seconds must")
}
