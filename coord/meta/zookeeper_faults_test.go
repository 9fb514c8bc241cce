//go:build e2e

package meta_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/zktest"
)

func testSessionExpiry(t *testing.T, s site) {
	through, proxy := s.proxied(t)
	store, log := through.dialLogged(t, shortSession)
	other := s.dial(t)
	commit(t, store, create("/x", "kept"), ephemeral("/e"))
	node, children, gone := watchNode(t, store, "/x"), watchChildren(t, store, "/x"), watchNode(t, other, "/e")

	proxy.Refuse()
	wantFired(t, gone)
	proxy.Heal()
	wantFired(t, node)
	wantFired(t, children)
	wantNodes(t, store, "kept@0 -", "/x", "/e")

	node = watchNode(t, store, "/x")
	commit(t, store, ephemeral("/e"))
	commit(t, other, set("/x", "", 0))
	wantFired(t, node)
	log.want(t, "lost the connection", "session has expired", "connected to ZooKeeper again")
}

func testWatchesSurviveAReconnect(t *testing.T, s site) {
	through, proxy := s.proxied(t)
	store, other := through.dial(t), s.dial(t)
	commit(t, store, create("/set", ""), create("/deleted", ""), create("/parent", ""), create("/quiet", ""), ephemeral("/e"))
	changed := []<-chan struct{}{
		watchNode(t, store, "/set"), watchNode(t, store, "/deleted"), watchChildren(t, store, "/deleted"),
		watchNode(t, store, "/created"), watchNode(t, store, "/passing"), watchChildren(t, store, "/parent"),
	}
	node, children := watchNode(t, store, "/quiet"), watchChildren(t, store, "/quiet")

	proxy.Refuse()
	commit(t, other, set("/set", "", 0), remove("/deleted", 0), create("/created", ""), create("/passing", ""), create("/parent/c", ""))
	commit(t, other, remove("/passing", 0), remove("/parent/c", 0))
	proxy.Heal()
	for _, watch := range changed {
		wantFired(t, watch)
	}
	wantNodes(t, store, "@0", "/e")
	wantQuiet(t, node)
	wantQuiet(t, children)
	commit(t, other, set("/quiet", "", 0), create("/quiet/c", ""))
	wantFired(t, node)
	wantFired(t, children)
}

// The library's own watches miss a change when a read is answered while they are being restored, so reads go on throughout.
func testNoChangeIsMissedWhileFlapping(t *testing.T, s site) {
	through, proxy := s.proxied(t)
	store, other := through.dial(t), s.dial(t)
	commit(t, store, create("/x", ""))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() {
		var err error
		for err == nil {
			_, err = store.Read(ctx, "/x", "/x", "/x", "/x")
		}
		stopped <- err
	}()
	for i := range 50 {
		watch := watchNode(t, store, "/x")
		proxy.Cut()
		commit(t, other, set("/x", "", int32(i)))
		if i%2 == 0 {
			proxy.DropReply()
		}
		wantFired(t, watch)
		wantNodes(t, store, "@"+strconv.Itoa(i+1), "/x")
	}
	stop()
	wantError(t, <-stopped, context.Canceled)
}

func testLostAnswer(t *testing.T, s site) {
	through, proxy := s.proxied(t)
	store := &tappedStore{Store: through.dial(t)}
	w := claim(t, store, 1)
	var lost error
	store.onCommit = func(_ []meta.Op, commit func() error) error {
		proxy.DropReply()
		lost = commit()
		return lost
	}
	revision := w.Image().Revision
	must(t, update(t, w, put(newTopic(1, "once", 3))))
	wantText(t, lost, "lost before it answered")
	wantSameImage(t, load(t, s.dial(t), nil), w.Image())
	if w.Image().Revision != revision+1 {
		t.Errorf("the revision went from %d to %d", revision, w.Image().Revision)
	}
}

func testCallsHonourTheirContext(t *testing.T, s site) {
	through, proxy := s.proxied(t)
	store := through.dial(t)
	for _, fault := range []func(){proxy.Stall, proxy.Refuse} {
		fault()
		// Whichever call is first may still meet the old connection; a read then tries again.
		wantDeadline(t, func(ctx context.Context) error { _, err := store.Read(ctx, "/a", "/b"); return err })
		wantDeadline(t, func(ctx context.Context) error { _, err := store.Children(ctx, "/"); return err })
		wantDeadline(t, func(ctx context.Context) error { _, err := store.WatchNode(ctx, "/a"); return err })
		wantDeadline(t, func(ctx context.Context) error { _, err := store.WatchChildren(ctx, "/"); return err })
		wantDeadline(t, func(ctx context.Context) error {
			_, err := meta.DialZooKeeper(ctx, meta.ZooKeeperConfig{Address: through.server})
			return err
		})
		wantDeadline(t, func(ctx context.Context) error { return store.Commit(ctx, check("/", 0)) })
	}
}

func testCallsFailAfterASessionTimeout(t *testing.T, s site) {
	through, proxy := s.proxied(t)
	store, log := through.dialLogged(t, shortSession)
	proxy.Refuse()
	_, err := store.Read(t.Context(), "/x")
	wantText(t, err, "no connection to ZooKeeper")
	wantDeadline(t, func(ctx context.Context) error { return store.Commit(ctx, create("/late", "")) })
	log.want(t, "lost the connection")

	proxy.Heal()
	wantNodes(t, store, "-", "/late")
}

func testSilentHostIsPassedOver(t *testing.T, s site) {
	silent, proxy := s.proxied(t)
	proxy.Stall()
	// One host in three answers, so it is seldom the first.
	store, _ := site{silent.server + "," + s.server + "," + silent.server, s.chroot}.dialLogged(t, 6*time.Second)
	commit(t, store, create("/x", ""))
}

func testCloseIsQuick(t *testing.T, s site) {
	for name, fault := range map[string]func(*zktest.Proxy){
		"stalled":            (*zktest.Proxy).Stall,
		"refusing":           (*zktest.Proxy).Refuse,
		"stalled in a hello": func(p *zktest.Proxy) { p.Stall(); p.Cut() },
	} {
		through, proxy := s.proxied(t)
		store := through.dial(t)
		watch := watchNode(t, store, "/")
		fault(proxy)
		waiting := make(chan error)
		go func() { waiting <- store.Commit(t.Context(), check("/", 0)) }()
		wantDeadline(t, func(ctx context.Context) error { _, err := store.Read(ctx, "/"); return err })

		start := time.Now()
		must(t, store.Close())
		took := time.Since(start)
		t.Logf("%s: Close took %v", name, took)
		if err := <-waiting; err == nil || took > longSession/4 {
			t.Errorf("%s: Close took %v, and a waiting call got %v", name, took, err)
		}
		wantFired(t, watch)
	}
}
