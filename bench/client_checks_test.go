package bench

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func smallTopic() *topic {
	load := &Load{Partitions: 2, RecordBytes: 4, BatchBytes: 200}
	return &topic{load: load, payload: newPayload(load)}
}

func TestNumberedRecordsMustComeOnceAndInOrder(t *testing.T) {
	tp := smallTopic()
	at := func(partition int32, n int64) *kgo.Record {
		return &kgo.Record{Partition: partition, Key: binary.BigEndian.AppendUint64(nil, uint64(n)), Value: tp.payload.value(n)}
	}
	wantError(t, checkAll(tp.numberedCheck(3), []*kgo.Record{at(1, 1), at(0, 0), at(0, 2)}), "")
	for _, wrong := range [][]*kgo.Record{{at(0, 1), at(0, 0)}, {at(0, 1), at(1, 1)}, {at(0, 3)}, {{Key: at(0, 0).Key}}, {{}}} {
		wantError(t, checkAll(tp.numberedCheck(3), wrong), "not the one")
	}
}

func TestCompactionMustLeaveJustTheLatestOfEachKey(t *testing.T) {
	k := newKeyed(smallTopic(), 40)
	var all, latest []*kgo.Record
	for i, key := range k.keys {
		offset := int64(i)
		all = append(all, &kgo.Record{Offset: offset, Key: k.appendKey(nil, offset), Value: k.payload.value(offset)})
		if i == len(k.keys)-1 || !slices.Contains(k.keys[i+1:len(k.keys)-1], key) {
			latest = append(latest, all[i])
		}
	}
	wantError(t, checkAll(k.survivorCheck(), latest), "")
	wantError(t, checkAll(k.survivorCheck(), all), "should have left")
	wantError(t, checkAll(k.survivorCheck(), latest[1:]), "should have left")
	latest[0].Value = nil
	wantError(t, checkAll(k.survivorCheck(), latest), "not the one")
}

func TestPrintedLinesMustBeThoseSent(t *testing.T) {
	p := smallTopic().payload
	first, second := string(p.value(0))+"\n", string(p.value(1))+"\n"
	for printed, want := range map[string]string{first + second: "", first: "line 2", second + first: "line 1", first + second + "x": "more than"} {
		wantError(t, p.checkLines(strings.NewReader(printed), 2), want)
	}
}
