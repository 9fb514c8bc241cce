//go:build e2e

package differential

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestComparerTellsWhatMayDifferFromWhatMayNot(t *testing.T) {
	type answer = kmsg.MetadataResponse
	// Each broker has its own port and topic ids.
	answerOf := func(port int32, ids byte) *answer {
		a := &answer{Brokers: []kmsg.MetadataResponseBroker{{NodeID: 1, Port: port}}}
		for i, name := range []string{"seq-ours-a", "seq-ours-b"} {
			a.Topics = append(a.Topics, kmsg.MetadataResponseTopic{
				Topic: &name, TopicID: [16]byte{ids, byte(i)}, Partitions: []kmsg.MetadataResponseTopicPartition{{Replicas: []int32{1, 2}, ISR: []int32{1, 2}}},
			})
		}
		return a
	}
	for name, test := range map[string]struct {
		edit func(weirs *answer)
		want string // the field that differs
	}{
		"a set in another order":    {func(a *answer) { slices.Reverse(a.Topics); slices.Reverse(a.Topics[0].Partitions[0].ISR) }, ""},
		"another sequence's topic":  {func(a *answer) { a.Topics = append(a.Topics, kmsg.MetadataResponseTopic{Topic: new("seq-theirs-a")}) }, ""},
		"a list in another order":   {func(a *answer) { slices.Reverse(a.Topics[0].Partitions[0].Replicas) }, "Metadata.Topics.Partitions.Replicas"},
		"an entry too few":          {func(a *answer) { a.Topics = a.Topics[:1] }, "Metadata.Topics"},
		"an entry twice":            {func(a *answer) { a.Topics = append(a.Topics, a.Topics[0]) }, "Metadata.Topics"},
		"an empty list for null":    {func(a *answer) { a.Topics[0].Partitions[0].OfflineReplicas = []int32{} }, "Metadata.Topics.Partitions.OfflineReplicas"},
		"an empty text for null":    {func(a *answer) { a.Brokers[0].Rack = new("") }, "Metadata.Brokers.Rack"},
		"one id for two topics":     {func(a *answer) { a.Topics[1].TopicID = a.Topics[0].TopicID }, "Metadata.Topics.TopicID"},
		"no id":                     {func(a *answer) { a.Topics[0].TopicID = [16]byte{} }, "Metadata.Topics.TopicID"},
		"a port that is not Weir's": {func(a *answer) { a.Brokers[0].Port = 1000 }, "Metadata.Brokers.Port"},
	} {
		c, weirs := comparer{prefix: "seq-ours-", ids: newIDMap(), ports: map[any]any{int32(1000): int32(2000)}}, answerOf(2000, 2)
		test.edit(weirs)
		var fields []string
		for _, d := range c.compare(weirs.Key(), answerOf(1000, 1), weirs) {
			fields = append(fields, d.field)
		}
		if got := strings.Join(slices.Compact(fields), " "); got != test.want {
			t.Errorf("%s: found differences in %q, want %q", name, got, test.want)
		}
	}
}

func TestComparerTellsAClosedConnectionFromAnAnswer(t *testing.T) {
	c, answer := comparer{ids: newIDMap()}, &kmsg.HeartbeatResponse{}
	for _, pair := range [][2]kmsg.Response{{nil, answer}, {answer, nil}, {nil, nil}} {
		if found := c.compare(answer.Key(), pair[0], pair[1]); (len(found) == 0) != (pair[0] == pair[1]) {
			t.Errorf("%s and %s gave %v", show(pair[0]), show(pair[1]), found)
		}
	}
}

func TestDecodeTakesOnlyAnAnswerOfTheRightLength(t *testing.T) {
	answer := &kmsg.HeartbeatResponse{Version: 4}
	frame := answer.AppendTo(make([]byte, 5)) // after a correlation id and a count of tags
	for extra, frame := range map[int][]byte{-1: frame[:len(frame)-1], 0: frame, 1: append(slices.Clip(frame), 0)} {
		if err := new(conn).decode(answer, frame); (err == nil) != (extra == 0) {
			t.Errorf("with %d bytes more: got %v", extra, err)
		}
	}
}

// changeEachField compares real answers with copies of them, in which it changes one field at a time.
func changeEachField(t *testing.T, samples map[apiVersion]exchange) {
	for _, x := range samples {
		changed := x.req.ResponseKind()
		check(t, changed.ReadFrom(x.weir.AppendTo(nil)))
		c := comparer{prefix: sequenceMark, ids: newIDMap()}
		if found := c.compare(x.req.Key(), x.weir, changed); len(found) > 0 {
			t.Fatalf("an answer differs from its copy:\n%s", lines(found))
		}
		tried := map[string]bool{}
		walk("", reflect.ValueOf(changed), func(field string, v reflect.Value) {
			if tried[field] || slices.Contains(prose, field) || slices.Contains(places, field) {
				return
			}
			tried[field] = true
			was := reflect.ValueOf(v.Interface())
			change(v)
			if len(c.compare(x.req.Key(), x.weir, changed)) == 0 {
				t.Errorf("%s v%d: a change to %s went unnoticed", kmsg.NameForKey(x.req.Key()), x.req.GetVersion(), field)
			}
			v.Set(was)
		})
	}
}

func change(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(!v.Bool())
	case reflect.String:
		v.SetString(v.String() + "x")
	case reflect.Slice:
		v.SetBytes(append(slices.Clone(v.Bytes()), 1))
	case reflect.Array:
		change(v.Index(0))
	case reflect.Uint8:
		v.SetUint(v.Uint() ^ 1)
	case reflect.Float64:
		v.SetFloat(v.Float() + 1)
	default:
		v.SetInt(^v.Int())
	}
}
