package meta_test

import (
	"cmp"
	"strconv"
	"strings"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

func TestClaimFencesTheEarlierWriter(t *testing.T) {
	connect := newEmbedded(t)
	old, current := claim(t, connect(), 1), claim(t, connect(), 1)
	wantError(t, update(t, old, put(newTopic(1, "a", 1))), meta.ErrFenced)
	wantError(t, old.Sync(t.Context()), meta.ErrFenced)
	wantSameImage(t, load(t, connect(), nil), current.Image())
}

func TestOneOfTwoRivalsClaims(t *testing.T) {
	s := newEmbedded(t)()
	over := claim(t, s, 1).Image()
	winner, err := meta.Claim(t.Context(), s, over, 2)
	must(t, err)
	_, err = meta.Claim(t.Context(), s, over, 3)
	wantError(t, err, meta.ErrFenced)
	must(t, update(t, winner, put(newTopic(1, "a", 1))))
}

func TestCommitWhoseAnswerIsLostSucceeds(t *testing.T) {
	s := &tappedStore{Store: newEmbedded(t)()}
	w := claim(t, s, 1)
	s.onCommit = func(_ []meta.Op, commit func() error) error { return cmp.Or(commit(), errLost) }
	must(t, update(t, w, put(newTopic(1, "a", 1))))
	wantSameImage(t, w.Image(), load(t, s, nil))
}

func TestCommitThatArrivesLate(t *testing.T) {
	for _, arrival := range []string{"before sync", "during sync", "after sync"} {
		s := &tappedStore{Store: newEmbedded(t)()}
		w := claim(t, s, 1)
		var late func() error
		s.onCommit = func(_ []meta.Op, commit func() error) error { late = commit; return errLost }
		wantError(t, update(t, w, put(newTopic(1, "a", 1))), errLost)
		switch arrival {
		case "before sync":
			must(t, late())
		case "during sync":
			s.onCommit = func([]meta.Op, func() error) error { return cmp.Or(late(), errLost) }
			wantError(t, w.Sync(t.Context()), errLost)
		}
		s.onCommit = nil
		if update(t, w, put(newTopic(2, "a", 1))) == nil {
			t.Fatal("a draft of an image in doubt was stored")
		}
		must(t, w.Sync(t.Context()))
		wantError(t, late(), meta.ErrBadVersion)
		wantSameImage(t, w.Image(), load(t, s, nil))
		if exists := w.Image().Topic("a") != nil; exists != (arrival != "after sync") {
			t.Errorf("write arrived %s, and the topic exists: %v", arrival, exists)
		}
	}
}

// Each transaction of a large change fails in turn. What was stored by then is a valid image, and
// both the same writer and a successor clear up and can finish the job.
func TestEveryPrefixOfAChangeIsValid(t *testing.T) {
	const small = 124 // their deletions, of four operations each, make a transaction end inside the next
	grown, reborn := newTopic(1, "grown", 4600), newTopic(2, "reborn", 4100)
	setUp := func(d *meta.Draft) {
		d.PutTopic(newTopic(1, "grown", 700))
		d.PutTopic(newTopic(1000, "reborn", 2600))
		for id := range small {
			d.PutTopic(newTopic(100+id, "small"+strconv.Itoa(id), 1))
		}
	}
	change := func(d *meta.Draft) {
		for topic := range d.Topics() {
			if topic.ID != grown.ID && topic.ID != reborn.ID {
				drop(topic.ID)(d)
			}
		}
		d.PutTopic(grown)
		d.PutTopic(reborn)
		d.Brokers[1] = &meta.Broker{ID: 1}
	}
	for allowed := 0; ; allowed++ {
		s := &tappedStore{Store: newEmbedded(t)()}
		w := claim(t, s, 1)
		must(t, update(t, w, setUp))
		before, followed, commits := w.Image(), w.Image(), 0
		s.onCommit = func(_ []meta.Op, commit func() error) error {
			if commits++; commits > allowed {
				return errLost
			}
			defer func() { followed = load(t, s, followed) }()
			return commit()
		}
		if update(t, w, change) == nil {
			if allowed < 4 {
				t.Fatalf("the change took only %d transactions", allowed)
			}
			wantSameImage(t, followed, w.Image())
			return
		}
		s.onCommit = nil
		wantSameImage(t, followed, load(t, s, nil))
		for topic := range before.Topics() {
			if (followed.TopicByID(topic.ID) == nil) != (followed.Removals[topic.ID] != nil) {
				t.Fatalf("topic %s and its removal disagree", topic.Name)
			}
		}
		if n := len(followed.Topic("grown").Partitions); n != 700 && n != 4600 || followed.Brokers[1] != nil {
			t.Fatalf("%d partitions, brokers %v", n, followed.Brokers)
		}

		if allowed%2 == 0 {
			w = claim(t, s, 2)
		}
		must(t, w.Sync(t.Context()))
		nodes := 0
		for topic := range w.Image().Topics() {
			nodes += 1 + (len(topic.Partitions)+499)/500
		}
		if got := len(dump(t, s, "/topics")); got != nodes {
			t.Fatalf("after %d transactions, %d nodes are left where the image needs %d", allowed, got, nodes)
		}
		must(t, update(t, w, change))
		wantSameImage(t, load(t, s, followed), w.Image())
	}
}

func TestTransactionsFitZooKeeper(t *testing.T) {
	s := &tappedStore{Store: newEmbedded(t)()}
	w := claim(t, s, 1)
	s.onCommit = func(ops []meta.Op, commit func() error) error {
		size := 0
		for _, op := range ops {
			size += len(op.Path) + len(op.Data) + 64
		}
		if size > 512<<10 {
			t.Errorf("a transaction of %d bytes", size)
		}
		return commit()
	}
	must(t, update(t, w, func(d *meta.Draft) {
		d.PutTopic(newTopic(0, "big", 30_000))
		for id := 1; id <= 3000; id++ {
			d.PutTopic(newTopic(id, strconv.Itoa(id), 1))
		}
	}))

	before := w.Image()
	wantError(t, update(t, w, func(d *meta.Draft) {
		d.NextProducerID++
		d.Settings[1] = config.Values{"a": strings.Repeat("x", 1<<20)}
	}), meta.ErrTooLarge)
	must(t, update(t, w, func(*meta.Draft) {}))
	if load(t, s, before) != before {
		t.Error("a refused or empty change was written")
	}
}
