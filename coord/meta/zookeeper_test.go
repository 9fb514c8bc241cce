//go:build e2e

package meta_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-mq/weir/coord/meta"
)

// These tests share a server, each in a chroot of its own.
func TestZooKeeper(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"))
	server := startZooKeeper(t)
	t.Run("contract", func(t *testing.T) {
		testStoreContract(t, func(t *testing.T) func() meta.Store {
			site := newSite(t, server)
			return func() meta.Store { return site.dial(t) }
		})
	})
	t.Run("copy", func(t *testing.T) {
		testCopy(t, func(t *testing.T) meta.Store { return newSite(t, server).dial(t) })
	})
	for name, test := range map[string]func(*testing.T, site){
		"root":             testZooKeeperRoot,
		"Kafka's path":     testKafkasPathIsRefused,
		"protected":        testProtectedStore,
		"protected later":  testOpenStoreIsClosedOnTheFirstLogin,
		"not ours":         testForeignNodesStayOpen,
		"large topic":      testLargeTopic,
		"many children":    testManyChildren,
		"request limit":    testRequestLimit,
		"clamped timeout":  testClampedTimeout,
		"expiry":           testSessionExpiry,
		"reconnect":        testWatchesSurviveAReconnect,
		"flapping":         testNoChangeIsMissedWhileFlapping,
		"lost answer":      testLostAnswer,
		"contexts":         testCallsHonourTheirContext,
		"silent host":      testSilentHostIsPassedOver,
		"close when down":  testCloseIsQuick,
		"calls in outages": testCallsFailAfterASessionTimeout,
	} {
		t.Run(name, func(t *testing.T) { test(t, newSite(t, server)) })
	}
}

func testZooKeeperRoot(t *testing.T, s site) {
	commit(t, s.dial(t), create("/x", "inside"))
	root := site{server: s.server}.dial(t)
	wantNodes(t, root, "inside@0", s.chroot+"/x")
	if names, err := root.Children(t.Context(), "/"); err != nil || !slices.Equal(names, []string{"TestZooKeeper"}) {
		t.Errorf("the root has the children %v (%v)", names, err)
	}
}

func testKafkasPathIsRefused(t *testing.T, s site) {
	store := s.dial(t)
	for _, p := range []string{
		"/admin", "/admin/delete_topics", "/brokers", "/brokers/ids", "/brokers/seqid", "/brokers/topics", "/cluster",
		"/config", "/config/brokers", "/config/topics", "/consumers", "/isr_change_notification", "/latest_producer_id_block",
	} {
		commit(t, store, create(p, ""))
	}
	commit(t, store, create("/cluster/id", `{"version":"1","id":"kafka"}`), create("/controller_epoch", "1"),
		ephemeral("/controller"), ephemeral("/brokers/ids/1"))
	before := dump(t, store, "/")

	_, err := meta.Open(t.Context(), store, "cluster")
	wantText(t, err, "other than Weir")
	wantText(t, meta.Copy(t.Context(), largeSource(t), store), "not empty")
	if !maps.Equal(dump(t, store, "/"), before) {
		t.Error("Kafka's nodes were changed")
	}
}

func testLargeTopic(t *testing.T, s site) {
	w := claim(t, s.dial(t), 1)
	must(t, update(t, w, put(newTopic(1, "large", 100_000))))
	wantSameImage(t, load(t, s.dial(t), nil), w.Image())
	must(t, update(t, w, drop(topicID(1))))
	if left := dump(t, s.dial(t), "/topics"); len(left) != 0 {
		t.Errorf("%d nodes are left", len(left))
	}
}

// The list is as long as that of 100,000 topics, 2.6 MB.
func testManyChildren(t *testing.T, s site) {
	store := s.dial(t)
	var names, paths []string
	var ops []meta.Op
	for i := range 10_000 {
		name := fmt.Sprintf("%0256d", i)
		names, paths, ops = append(names, name), append(paths, "/"+name), append(ops, create("/"+name, name))
	}
	for part := range slices.Chunk(ops, 1000) {
		commit(t, store, part...)
	}
	if got, err := store.Children(t.Context(), "/"); err != nil || !slices.Equal(got, names) {
		t.Errorf("got %d of %d children (%v)", len(got), len(names), err)
	}
	nodes, err := store.Read(t.Context(), paths...)
	must(t, err)
	if !slices.EqualFunc(nodes, names, func(n meta.Node, name string) bool { return string(n.Data) == name }) {
		t.Error("the nodes are not in the order of their paths")
	}
}

func testRequestLimit(t *testing.T, s site) {
	store, log := s.dialLogged(t, longSession)
	wantError(t, store.Commit(t.Context(), create("/x", strings.Repeat("x", 1<<20))), meta.ErrTooLarge)
	commit(t, store, create("/x", strings.Repeat("x", 999_000)))
	log.want(t)
}

func testClampedTimeout(t *testing.T, s site) {
	_, log := s.dialLogged(t, time.Hour)
	log.want(t, "asked=1h0m0s granted=40s")
}

func TestZooKeeperRestart(t *testing.T) {
	server := startZooKeeper(t)
	site := newSite(t, server)
	store, log := site.dialLogged(t, longSession)
	w := claim(t, store, 1)
	must(t, update(t, w, put(newTopic(1, "before", 3))))
	commit(t, store, ephemeral("/brokers/ids/1"))
	revision := watchNode(t, store, meta.RevisionPath)

	must(t, server.Restart())
	wantNodes(t, store, "@0", "/brokers/ids/1")
	wantQuiet(t, revision)
	must(t, update(t, w, put(newTopic(2, "after", 3))))
	wantFired(t, revision)
	wantSameImage(t, load(t, site.dial(t), nil), w.Image())
	log.want(t, "lost the connection", "connected to ZooKeeper again")

	must(t, server.Pause())
	wantDeadline(t, func(ctx context.Context) error { return store.Commit(ctx, check("/cluster", 0)) })
	must(t, server.Resume())
	wantNodes(t, store, "@0", "/brokers/ids/1")
	must(t, store.Close())
	must(t, server.Stop())
}

// A server that has less than the client has seen is not used, not even under a new session.
func TestZooKeeperNeverGoesBack(t *testing.T) {
	ahead, behind := newSite(t, startZooKeeper(t)), newSite(t, startZooKeeper(t))
	toAhead, aheadProxy := ahead.proxied(t)
	toBehind, behindProxy := behind.proxied(t)
	behindProxy.Refuse()
	store, _ := site{toAhead.server + "," + toBehind.server, ahead.chroot}.dialLogged(t, shortSession)
	other := ahead.dial(t)
	commit(t, store, create("/x", "seen"), ephemeral("/e"))

	gone := watchNode(t, other, "/e")
	aheadProxy.Refuse()
	wantFired(t, gone)
	behindProxy.Heal()
	_, err := store.Read(t.Context(), "/x")
	wantText(t, err, "hung up")
	// The hosts take turns, so the one that is behind is tried again right after the expiry.
	aheadProxy.Heal()
	wantNodes(t, store, "seen@0 -", "/x", "/e")
}
