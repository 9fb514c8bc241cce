//go:build e2e

package meta_test

import (
	"errors"
	"io"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/weir-mq/weir/coord/meta"
)

func (s site) logIn(t *testing.T, password string, timeout time.Duration) (meta.Store, error) {
	store, err := meta.DialZooKeeper(t.Context(), meta.ZooKeeperConfig{
		Address: s.server + s.chroot, SessionTimeout: timeout, User: "weir", Password: password, Protect: true,
	})
	if err == nil {
		t.Cleanup(func() { must(t, store.Close()) })
	}
	return store, err
}

// wantClosedToOthers tries every node of a store with a client that has no login.
func (s site) wantClosedToOthers(t *testing.T, store meta.Store) {
	t.Helper()
	stranger, _, err := zk.Connect([]string{s.server}, longSession, zk.WithLogger(log.New(io.Discard, "", 0)))
	must(t, err)
	defer stranger.Close()
	nodes := dump(t, store, "/")
	nodes[""] = ""
	for p := range nodes {
		_, _, readErr := stranger.Get(s.chroot + p)
		_, writeErr := stranger.Set(s.chroot+p, nil, -1)
		_, createErr := stranger.Create(s.chroot+p+"/x", nil, 0, zk.WorldACL(zk.PermAll))
		if !errors.Is(readErr, zk.ErrNoAuth) || !errors.Is(writeErr, zk.ErrNoAuth) || !errors.Is(createErr, zk.ErrNoAuth) {
			t.Errorf("%q: a read gave %v, a write %v and a new child %v", p, readErr, writeErr, createErr)
		}
	}
	if err := stranger.Delete(s.chroot+meta.RevisionPath, -1); !errors.Is(err, zk.ErrNoAuth) {
		t.Errorf("a deletion gave %v", err)
	}
}

func testProtectedStore(t *testing.T, s site) {
	store, err := s.logIn(t, "right", longSession)
	must(t, err)
	w := claim(t, store, 1)
	must(t, update(t, w, func(d *meta.Draft) { secure(d, "alice", 1) }))
	commit(t, store, ephemeral("/e"))
	s.wantClosedToOthers(t, store)

	_, err = s.logIn(t, "not-the-password", longSession)
	if wantText(t, err, "WEIR_ZOOKEEPER_DIGEST"); strings.Contains(err.Error(), "not-the-password") {
		t.Errorf("the password is in %q", err)
	}

	// The login outlasts a session.
	through, proxy := s.proxied(t)
	second, err := through.logIn(t, "right", shortSession)
	must(t, err)
	commit(t, second, ephemeral("/second"))
	gone, expired := watchNode(t, store, "/second"), watchNode(t, second, meta.RevisionPath)
	proxy.Refuse()
	wantFired(t, gone)
	proxy.Heal()
	wantFired(t, expired)
	wantSameImage(t, load(t, second, nil), w.Image())
}

func testOpenStoreIsClosedOnTheFirstLogin(t *testing.T, s site) {
	open := s.dial(t)
	w := claim(t, open, 1)
	must(t, update(t, w, put(newTopic(1, "t", 1))))
	store, err := s.logIn(t, "right", longSession)
	must(t, err)
	wantSameImage(t, load(t, store, nil), w.Image())
	s.wantClosedToOthers(t, store)
	_, err = meta.Load(t.Context(), open, nil)
	wantText(t, err, "WEIR_ZOOKEEPER_DIGEST")
}

func testForeignNodesStayOpen(t *testing.T, s site) {
	owner := s.dial(t)
	commit(t, owner, create("/brokers", "Kafka's"))
	store, err := s.logIn(t, "right", longSession)
	must(t, err)
	_, err = meta.Open(t.Context(), store, "cluster")
	wantText(t, err, "other than Weir")
	commit(t, owner, set("/brokers", "still", 0), create("/more", ""))
}
