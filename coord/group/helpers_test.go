package group

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/goleak"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/machine/machinetest"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fixture is a coordinator with one shard, and the topics that it knows.
type fixture struct {
	*Coordinator
	t      testing.TB
	log    *machinetest.Topic
	image  *meta.Image
	topics byte
}

func start(t testing.TB) *fixture {
	settings, err := config.ParseBroker(config.Values{"group.initial.rebalance.delay.ms": "0"})
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t: t, log: machinetest.NewTopic(t), Coordinator: New(settings, slog.New(slog.DiscardHandler)), image: new(meta.Image)}
	t.Cleanup(f.Close)
	f.create(controller.OffsetsTopic, 1)
	f.awaitLoad()
	return f
}

// create makes a topic, in the place of any that has its name.
func (f *fixture) create(name string, partitions int) {
	d := f.image.Draft()
	if old := d.Topic(name); old != nil {
		d.DropTopic(old.ID)
	}
	f.topics++
	d.PutTopic(&meta.Topic{ID: meta.TopicID{f.topics}, Name: name, Partitions: make([]meta.Partition, partitions)})
	f.image = d.Finish()
	f.Follow(f.image, nil, f.log.Replicas())
}

func (f *fixture) lead(here bool) {
	f.log.Lead(here)
	f.Follow(f.image, nil, f.log.Replicas())
}

// reload has the coordinator lose its state, and load it from the log.
func (f *fixture) reload() {
	f.lead(false)
	f.lead(true)
	f.awaitLoad()
}

func (f *fixture) awaitLoad() { f.inspect(func(*shard, *machine.Step) {}) }

// inspect runs a step once the shard has loaded.
func (f *fixture) inspect(look func(*shard, *machine.Step)) {
	for {
		err := f.do(f.t.Context(), "", func(sh *shard, s *machine.Step) error {
			look(sh, s)
			return nil
		})
		if err == nil {
			return
		} else if !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			f.t.Fatal(err)
		}
	}
}

// An entry is a record or a marker of the log.
type entry struct {
	machine.Record
	machine.Origin
	marker *record.Marker
}

// entries returns all that the coordinator has committed.
func (f *fixture) entries() (log []entry) {
	for _, batch := range f.log.Batches() {
		if marker, err := batch.Marker(); batch.IsControl() && err == nil {
			log = append(log, entry{Origin: machine.Origin{Offset: batch.BaseOffset(), ProducerID: marker.ProducerID}, marker: &marker})
			continue
		}
		for r, err := range batch.Records() {
			if err != nil {
				f.t.Fatal(err)
			}
			log = append(log, entry{
				Record: machine.Record{Key: slices.Clone(r.Key), Value: slices.Clone(r.Value)},
				Origin: machine.Origin{Offset: r.Offset, ProducerID: batch.ProducerID()},
			})
		}
	}
	return log
}

// wantStored compares the groups, each followed by the topics of its offsets, as in "g: a b".
func (f *fixture) wantStored(want string) {
	f.t.Helper()
	var got []string
	f.inspect(func(sh *shard, _ *machine.Step) {
		for _, g := range sortedValues(sh.groups) {
			got = append(got, g.id+":")
			for _, tp := range slices.SortedFunc(maps.Keys(g.offsets), topicPartition.compare) {
				got = append(got, tp.topic)
			}
		}
	})
	if got := strings.Join(got, " "); got != want {
		f.t.Errorf("got %q, want %q", got, want)
	}
}

func (f *fixture) wantCode(what string, code int16, want *kerr.Error) {
	f.t.Helper()
	if got := kerr.TypedErrorForCode(code); got != want {
		f.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
