package controller_test

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
)

func newStore(t testing.TB) meta.Store {
	e, err := meta.OpenEmbedded(filepath.Join(t.TempDir(), "meta.db"))
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e.Connect()
}

// start runs a controller on broker 1, and registers that broker.
func start(t testing.TB, store meta.Store, onImage func(*meta.Image)) *controller.Controller {
	im, err := meta.Open(t.Context(), store, "c")
	must(t, err)
	c, err := controller.Start(t.Context(), controller.Config{Store: store, BrokerID: 1, Settings: parse(t, nil), OnImage: onImage}, im)
	must(t, err)
	t.Cleanup(c.Close)
	must(t, c.Update(t.Context(), func(d *meta.Draft) error {
		_, err := controller.Register(d, meta.Broker{ID: 1}, controller.Losses{})
		return err
	}))
	return c
}

func autoCreate(t testing.TB, c *controller.Controller, names ...string) error {
	return errors.Join(c.AutoCreateTopics(t.Context(), names)...)
}

func TestImagesArriveInOrderBeforeTheAnswer(t *testing.T) {
	var mu sync.Mutex
	last := &meta.Image{}
	c := start(t, newStore(t), func(im *meta.Image) {
		mu.Lock()
		defer mu.Unlock()
		if im.Revision <= last.Revision {
			t.Errorf("revision %d after %d", im.Revision, last.Revision)
		}
		last = im
	})
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			name := strconv.Itoa(i / 2)
			err := autoCreate(t, c, name)
			mu.Lock()
			defer mu.Unlock()
			if err != nil || last.Topic(name) == nil {
				t.Errorf("topic %s was not published: %v", name, err)
			}
		})
	}
	wg.Wait()
}

func TestUpdatesThatStoreNothing(t *testing.T) {
	c := start(t, newStore(t), nil)
	before := c.Image()
	wantError(t, c.Update(t.Context(), func(d *meta.Draft) error {
		create(t, d, spec("a", 0, 1, 1))
		return kerr.InvalidRequest
	}), kerr.InvalidRequest)

	errs := c.UpdateEach(t.Context(), 2, true, func(d *meta.Draft, i int) error {
		_, err := controller.CreateTopic(d, parse(t, nil), spec("a", byte(i), 1, 1))
		return err
	})
	must(t, errs[0])
	wantError(t, errs[1], kerr.TopicAlreadyExists)

	gone, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, c.Update(t.Context(), func(*meta.Draft) error {
		wantError(t, c.Maintain(gone, false), kerr.RequestTimedOut)
		return nil
	}))

	c.Close()
	wantError(t, autoCreate(t, c, "a"), kerr.NotController)
	if c.Image() != before {
		t.Error("the image changed")
	}
}

func TestSuccessorCarriesOnAndFences(t *testing.T) {
	store := newStore(t)
	old := start(t, store, nil)
	must(t, autoCreate(t, old, "a"))
	first, err := old.AllocateProducerIDs(t.Context())
	must(t, err)

	c := start(t, store, nil)
	for range 2 {
		block, err := old.AllocateProducerIDs(t.Context())
		if !errors.Is(err, kerr.NotController) || block.First != block.End {
			t.Errorf("a fenced controller gave %v, %v", block, err)
		}
	}
	second, err := c.AllocateProducerIDs(t.Context())
	if err != nil || first.End <= first.First || second.First < first.End {
		t.Errorf("block %v after %v: %v", second, first, err)
	}
	wantPartitions(t, c.Image().Topic("a"), "[{[1] [1] 1 1 1}]")

	_, err = controller.Start(t.Context(), controller.Config{Store: store, BrokerID: 2}, old.Image())
	wantError(t, err, meta.ErrFenced)
	must(t, autoCreate(t, c, "b"))
}

// A slowStore fails a commit, and keeps it for the test to deliver later.
type slowStore struct {
	meta.Store
	hold bool
	held []meta.Op
}

func (s *slowStore) Commit(ctx context.Context, ops ...meta.Op) error {
	if s.hold {
		s.hold, s.held = false, ops
		return context.DeadlineExceeded
	}
	return s.Store.Commit(ctx, ops...)
}

func TestUpdateAfterAWriteInDoubt(t *testing.T) {
	store := &slowStore{Store: newStore(t)}
	c := start(t, store, nil)
	store.hold = true
	wantError(t, autoCreate(t, c, "a"), kerr.RequestTimedOut)
	if c.Image().Topic("a") != nil {
		t.Fatal("an unconfirmed topic was published")
	}
	must(t, store.Commit(t.Context(), store.held...))
	wantError(t, c.Update(t.Context(), func(d *meta.Draft) error {
		_, err := controller.CreateTopic(d, parse(t, nil), spec("a", 0, 1, 1))
		return err
	}), kerr.TopicAlreadyExists)
	if c.Image().Topic("a") == nil {
		t.Error("the stored topic was not published")
	}
}

func BenchmarkCreate5000TopicsOneByOne(b *testing.B) {
	for b.Loop() {
		c := start(b, newStore(b), nil)
		for i := range 5000 {
			must(b, autoCreate(b, c, "topic-"+strconv.Itoa(i)))
		}
	}
}

func BenchmarkCreate100000Partitions(b *testing.B) {
	for b.Loop() {
		must(b, start(b, newStore(b), nil).Update(b.Context(), func(d *meta.Draft) error {
			create(b, d, spec("big", 0, 100_000, 1))
			return nil
		}))
	}
}
