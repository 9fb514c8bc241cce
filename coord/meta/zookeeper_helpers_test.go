//go:build e2e

package meta_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/zktest"
)

const (
	shortSession = 2 * time.Second
	longSession  = 30 * time.Second // does not expire on a busy machine
)

func startZooKeeper(t *testing.T) *zktest.Server {
	t.Helper()
	server, err := zktest.Start(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, server.Kill()) })
	return server
}

// A site is a chroot of one test's own.
type site struct{ server, chroot string }

func newSite(t *testing.T, server *zktest.Server) site { return site{server.Addr(), "/" + t.Name()} }

func (s site) dial(t *testing.T) meta.Store {
	t.Helper()
	store, _ := s.dialLogged(t, longSession)
	return store
}

func (s site) dialLogged(t *testing.T, timeout time.Duration) (meta.Store, *logBuffer) {
	t.Helper()
	log := &logBuffer{}
	store, err := meta.DialZooKeeper(t.Context(), meta.ZooKeeperConfig{
		Address: s.server + s.chroot, SessionTimeout: timeout, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store, log
}

// proxied returns the same site behind a proxy.
func (s site) proxied(t *testing.T) (site, *zktest.Proxy) {
	t.Helper()
	proxy, err := zktest.NewProxy(s.server)
	must(t, err)
	t.Cleanup(func() { must(t, proxy.Close()) })
	return site{proxy.Addr(), s.chroot}, proxy
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

// want checks that the log has one line for each of the phrases, and no other.
func (b *logBuffer) want(t *testing.T, phrases ...string) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	text := b.text.String()
	ok := strings.Count(text, "\n") == len(phrases)
	for _, phrase := range phrases {
		ok = ok && strings.Contains(text, phrase)
	}
	if !ok {
		t.Errorf("want a line each with %q, got:\n%s", phrases, text)
	}
}

func watchNode(t *testing.T, s meta.Store, path string) <-chan struct{} {
	t.Helper()
	fired, err := s.WatchNode(t.Context(), path)
	must(t, err)
	return fired
}

func watchChildren(t *testing.T, s meta.Store, path string) <-chan struct{} {
	t.Helper()
	fired, err := s.WatchChildren(t.Context(), path)
	must(t, err)
	return fired
}

func wantQuiet(t *testing.T, watch <-chan struct{}) {
	t.Helper()
	select {
	case <-watch:
		t.Fatal("the watch fired without a change")
	default:
	}
}

// wantDeadline checks that a call ends with its context, long before longSession would end it.
func wantDeadline(t *testing.T, call func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	wantError(t, call(ctx), context.DeadlineExceeded)
}
