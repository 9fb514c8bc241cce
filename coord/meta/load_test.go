package meta_test

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

// randomChange changes a draft in one of the ways that rules do. New topics get the given id.
func randomChange(rt *rapid.T, d *meta.Draft, id int) {
	name := rapid.SampledFrom([]string{"a", "b.b", "c_c", "paged"}).Draw(rt, "topic")
	size := rapid.IntRange(1, 3).Draw(rt, "partitions")
	if name == "paged" {
		size += 498
	}
	broker := rapid.Int32Range(0, 2).Draw(rt, "broker")
	t := d.Topic(name)
	if t == nil {
		d.PutTopic(newTopic(id, name, size))
		return
	}
	next := *t
	switch rapid.IntRange(0, 9).Draw(rt, "change") {
	case 0:
		drop(t.ID)(d)
		return
	case 1:
		next.Partitions = slices.Concat(t.Partitions, newTopic(id, name, size).Partitions)
	case 2:
		next.Partitions = slices.Clone(t.Partitions)
		next.Partitions[size%len(t.Partitions)].ISR = []int32{broker}
	case 3:
		next.Settings = config.Values{"retention.ms": strconv.Itoa(id)}
	case 4:
		d.Brokers[broker] = &meta.Broker{ID: broker, Epoch: int64(id), Presence: meta.Presence{Host: "h", Port: 1, FolderID: "f"}, Rack: name, Fenced: size == 2}
		d.Settings[broker-1] = config.Values{name: strconv.Itoa(id)}
	case 5:
		delete(d.Brokers, broker)
		delete(d.Settings, broker-1)
	case 6:
		clear(d.Removals)
	case 7:
		d.NextProducerID += 1000
	case 8:
		secure(d, name, id)
	case 9:
		unsecure(d, name)
	}
	d.PutTopic(&next)
}

func TestReadersArriveAtTheWritersImage(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		e, err := meta.OpenEmbedded(filepath.Join(t.TempDir(), "meta.db"))
		must(t, err)
		defer func() { must(t, e.Close()) }()
		w, id := claim(t, e.Connect(), 1), 0
		write := func() {
			must(t, update(t, w, func(d *meta.Draft) {
				for range rapid.IntRange(1, 4).Draw(rt, "changes") {
					id++
					randomChange(rt, d, id)
				}
			}))
		}
		// Writes fall between a reader's reads too.
		reader := &tappedStore{Store: e.Connect(), onRead: func([]string) {
			if id < 12 && rapid.IntRange(0, 3).Draw(rt, "interrupt") == 1 {
				write()
			}
		}}
		var followed *meta.Image
		for range 3 {
			write()
			followed = load(t, reader, followed)
			wantSameImage(t, followed, w.Image())
		}
		wantSameImage(t, load(t, e.Connect(), nil), w.Image())
	})
}

func TestLoadReadsOnlyWhatChanged(t *testing.T) {
	connect := newEmbedded(t)
	w := claim(t, connect(), 1)
	must(t, update(t, w, put(newTopic(1, "idle", 1))))
	must(t, update(t, w, put(newTopic(2, "busy", 1500))))
	known := load(t, connect(), nil)
	busy := newTopic(2, "busy", 1500)
	busy.Partitions[700].Leader = 1
	must(t, update(t, w, put(busy)))

	var read []string
	im := load(t, &tappedStore{Store: connect(), onRead: func(paths []string) { read = append(read, paths...) }}, known)
	wantSameImage(t, im, w.Image())
	node := "/topics/" + meta.FormatID(busy.ID)
	if want := []string{meta.RevisionPath, node, node + "/1", meta.RevisionPath}; !slices.Equal(read, want) {
		t.Errorf("read %v, want %v", read, want)
	}
	if load(t, connect(), im) != im {
		t.Error("an unchanged store gave a new image")
	}
}

func TestLoadFromBeyondTheHistory(t *testing.T) {
	s := newEmbedded(t)()
	w := claim(t, s, 1)
	must(t, update(t, w, func(d *meta.Draft) {
		for id, name := range []string{"idle", "gone", "changed", "removed"} {
			d.PutTopic(newTopic(id, name, 1))
		}
		d.Brokers[1], d.Settings[1] = &meta.Broker{ID: 1}, config.Values{"a": "b"}
		secure(d, "gone", 1)
		secure(d, "changed", 1)
	}))
	must(t, update(t, w, drop(topicID(3))))
	known := load(t, s, nil)
	must(t, update(t, w, func(d *meta.Draft) {
		changed := newTopic(2, "changed", 1)
		changed.Partitions[0].Leader = meta.NoLeader
		d.PutTopic(changed)
		d.DropTopic(topicID(1))
		clear(d.Brokers)
		clear(d.Settings)
		clear(d.Removals)
		unsecure(d, "gone")
		secure(d, "changed", 2)
	}))
	for range 40 {
		must(t, update(t, w, func(d *meta.Draft) { d.NextProducerID++ }))
	}
	if history := dump(t, s, "/")[meta.RevisionPath]; strings.Contains(history, "/topics") {
		t.Fatalf("the history is not bounded: %s", history)
	}
	im := load(t, s, known)
	wantSameImage(t, im, w.Image())
	if im.Topic("idle") != known.Topic("idle") {
		t.Error("an unchanged topic got a new pointer")
	}
}
