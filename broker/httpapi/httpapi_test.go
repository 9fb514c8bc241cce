package httpapi_test

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"testing"

	"github.com/weir-mq/weir/broker/httpapi"
)

func TestAliveButNotReady(t *testing.T) {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := httpapi.Serve(l, func() error { return errors.New("storage has failed") }, slog.Default())
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		resp, err := http.Get("http://" + l.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		if err := resp.Body.Close(); err != nil || resp.StatusCode != want {
			t.Errorf("%s: got %s and %v, want status %d", path, resp.Status, err, want)
		}
	}
	if err := server.Close(); err != nil {
		t.Error(err)
	}
}
