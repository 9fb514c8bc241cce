package controller_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func parse(t testing.TB, values config.Values) *config.Broker {
	t.Helper()
	settings, err := config.ParseBroker(values)
	must(t, err)
	return settings
}

// cluster returns a draft with a broker in each of the given racks, numbered from 1.
func cluster(t testing.TB, racks ...string) *meta.Draft {
	d := (&meta.Image{}).Draft()
	for i, rack := range racks {
		_, err := controller.Register(d, meta.Broker{ID: int32(i + 1), Rack: rack}, controller.Losses{})
		must(t, err)
	}
	return d
}

// spec describes a topic whose placement starts at the given position.
func spec(name string, start byte, partitions int32, factor int16) controller.TopicSpec {
	s := controller.TopicSpec{Name: name, Partitions: partitions, ReplicationFactor: factor}
	copy(s.ID[:14], name)
	s.ID[15] = start
	return s
}

func create(t testing.TB, d *meta.Draft, s controller.TopicSpec) *meta.Topic {
	t.Helper()
	topic, err := controller.CreateTopic(d, parse(t, nil), s)
	must(t, err)
	return topic
}

// wantPartitions compares with each partition's replicas, ISR, leader, leader epoch and version.
func wantPartitions(t *testing.T, topic *meta.Topic, want string) {
	t.Helper()
	var partitions []string
	for _, p := range topic.Partitions {
		partitions = append(partitions, fmt.Sprintf("{%v %v %d %d %d}", p.Replicas, p.ISR, p.Leader, p.LeaderEpoch, p.Version))
	}
	if got := fmt.Sprint(partitions); got != want {
		t.Errorf("%s has %s, want %s", topic.Name, got, want)
	}
}
