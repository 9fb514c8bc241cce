package meta

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func numberedTopic(n int) *Topic {
	return &Topic{ID: TopicID{byte(n), byte(n >> 8)}, Name: fmt.Sprint("t.", n), Partitions: make([]Partition, 1)}
}

func TestEveryImageKeepsItsOwnTopics(t *testing.T) {
	const names = 600
	random := rand.New(rand.NewPCG(1, 2))
	images, models := []*Image{{}}, []map[int]*Topic{{}}
	for range 50 {
		from := random.IntN(len(images))
		d, model := images[from].Draft(), maps.Clone(models[from])
		for range random.IntN(names) {
			n := random.IntN(names)
			if model[n] = numberedTopic(n); random.IntN(3) > 0 {
				d.PutTopic(model[n])
			} else {
				d.DropTopic(model[n].ID)
				delete(model, n)
			}
		}
		images, models = append(images, d.Finish()), append(models, model)
	}

	for i, im := range images {
		other := random.IntN(len(images))
		want := map[*Topic]*Topic{} // the changes, by what is there or else what was
		got := maps.Clone(want)
		for n := range names {
			was, is, key := models[other][n], models[i][n], numberedTopic(n)
			if im.Topic(key.Name) != is || im.TopicByID(key.ID) != is || im.Lookalike(fmt.Sprint("t_", n)) != is {
				t.Fatalf("image %d has the wrong topic %s", i, key.Name)
			}
			if was != is {
				want[cmp.Or(is, was)] = was
			}
		}
		for was, is := range im.ChangesSince(images[other]) {
			got[cmp.Or(is, was)] = was
		}
		if count := len(models[i]); !maps.Equal(got, want) || im.TopicCount() != count || len(slices.Collect(im.Topics())) != count {
			t.Fatalf("image %d has %d topics of %d, and %d changes of %d", i, im.TopicCount(), count, len(got), len(want))
		}
	}
}

func TestChangeCopiesOneShard(t *testing.T) {
	d := new(Image).Draft()
	for n := range 5000 {
		d.PutTopic(numberedTopic(n))
	}
	old := d.Finish()
	d = old.Draft()
	d.PutTopic(numberedTopic(5000))
	copied := 0
	for i := range indexShards {
		if d.byID.shard(i) != old.byID.shard(i) {
			copied++
		}
	}
	if copied != 1 {
		t.Fatalf("%d shards were copied", copied)
	}
}
