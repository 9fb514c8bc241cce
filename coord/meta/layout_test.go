package meta_test

import (
	"maps"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

// The format is a promise to other releases: docs/metadata.md shows the same nodes.
func TestStoredFormat(t *testing.T) {
	s := newEmbedded(t)()
	w := claim(t, s, 7)
	must(t, update(t, w, func(d *meta.Draft) {
		topic := newTopic(1, "orders", 1)
		topic.Settings = config.Values{"retention.ms": "1"}
		d.PutTopic(topic)
		d.Removals[topicID(2)] = &meta.Removal{ID: topicID(2), Name: "old", Brokers: []int32{7}}
		d.Brokers[7] = &meta.Broker{ID: 7, Epoch: 3, Presence: meta.Presence{Host: "h", Port: 9092, FolderID: "f", Run: "x"}, Rack: "r"}
		d.Settings[meta.AllBrokers] = config.Values{"log.retention.ms": "2"}
		d.NextProducerID = 1000
	}))
	const topic, removal, folder = "/topics/AAEAAAAAAAAAAAAAAAAAAQ", "/removals/AAIAAAAAAAAAAAAAAAAAAQ", `{"format":1}`
	want := map[string]string{
		"/brokers": folder, "/brokers/ids": folder, "/brokers/state": folder, "/config": folder, "/config/brokers": folder,
		"/topics": folder, "/removals": folder,
		"/cluster":                `{"format":1,"id":"cluster"}`,
		"/controller":             `{"format":1,"broker_id":7,"epoch":1}`,
		"/producer_ids":           `{"format":1,"next":1000}`,
		"/brokers/state/7":        `{"format":1,"epoch":3,"host":"h","port":9092,"folder_id":"f","run":"x","rack":"r","fenced":false}`,
		"/config/brokers/default": `{"format":1,"settings":{"log.retention.ms":"2"}}`,
		topic:                     `{"format":1,"name":"orders","partitions":1,"settings":{"retention.ms":"1"}}`,
		topic + "/0":              `{"format":1,"partitions":[{"replicas":[1,2,3],"isr":[2,1],"leader":2,"leader_epoch":0,"version":1}]}`,
		removal:                   `{"format":1,"name":"old","brokers":[7]}`,
		"/revision": `{"format":1,"revision":3,"controller_id":7,"controller_epoch":1,"history":[["/controller"],` +
			`["/brokers/state/7","/config/brokers/default","/producer_ids","` + removal + `","` + topic + `","` + topic + `/0"]]}`,
	}
	if got := dump(t, s, "/"); !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestOpenRefusesUntouched(t *testing.T) {
	topic := "/topics/" + meta.FormatID(topicID(1))
	for _, test := range []struct {
		damage meta.Op
		want   string
	}{
		{set("/revision", `{"format":2,"revision":"x"}`, meta.AnyVersion), "newer release"},
		{set(topic+"/0", `{"partitions":{},"format":2}`, meta.AnyVersion), "newer release"},
		{set(topic+"/0", `{"format":1,"partitions":[]}`, meta.AnyVersion), "has 0 of 1 partitions"},
		{set(topic, `{"format":1,`, meta.AnyVersion), topic + " is damaged"},
		{set("/producer_ids", `{"next":1}`, meta.AnyVersion), "no format version"},
		{remove(topic+"/0", meta.AnyVersion), topic + "/0 is missing"},
		{remove("/revision", meta.AnyVersion), "something other than Weir"},
		{create("/topics/x", "{}"), "not a topic id"},
		{create("/brokers/state/x", "{}"), "not a broker id"},
	} {
		s := newEmbedded(t)()
		must(t, update(t, claim(t, s, 1), put(newTopic(1, "a", 1))))
		commit(t, s, test.damage)
		before := dump(t, s, "/")
		_, err := meta.Open(t.Context(), s, "cluster")
		wantText(t, err, test.want)
		if !maps.Equal(dump(t, s, "/"), before) {
			t.Errorf("%s: the store was changed", test.want)
		}
	}
}
