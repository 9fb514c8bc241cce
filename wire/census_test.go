package wire

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// decodedEntries counts what CountEntries should, in a request that kmsg has decoded.
func decodedEntries(v reflect.Value) (n int) {
	switch v.Kind() {
	case reflect.Pointer:
		return decodedEntries(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() != reflect.Uint8 {
			for i := range v.Len() {
				n += 1 + decodedEntries(v.Index(i))
			}
		}
	case reflect.Struct:
		if tags, ok := v.Addr().Interface().(*kmsg.Tags); ok {
			return tagEntries * tags.Len()
		}
		for i := range v.NumField() {
			n += decodedEntries(v.Field(i))
		}
	default:
	}
	return n
}

func TestCountEntriesOfEveryRequest(t *testing.T) {
	for _, req := range everyRequest() {
		key, version := kmsg.Key(req.Key()), req.GetVersion()
		data, decoded := rest(t, req), key.Request()
		if err := Decode(decoded, version, data); err != nil {
			t.Fatal(err)
		}
		// A tagged field that kmsg knows is counted, but leaves no tag behind.
		want := decodedEntries(reflect.ValueOf(decoded))
		if got, err := CountEntries(key, version, data); err != nil || got < want || got > want && !req.IsFlexible() {
			t.Errorf("%T v%d: %d entries (%v), want %d", req, version, got, err, want)
		}
		if len(data) == 0 {
			continue
		}
		if _, err := CountEntries(key, version, data[:len(data)-1]); !errors.Is(err, ErrMalformed) {
			t.Errorf("%T v%d does not need its last byte: %v", req, version, err)
		}
	}
}

func TestCountEntriesAllocatesNothingForThem(t *testing.T) {
	req := &kmsg.MetadataRequest{Version: 12, Topics: make([]kmsg.MetadataRequestTopic, 1000)}
	req.Topics[0].UnknownTags.Set(7, nil)
	data := rest(t, req)
	allocations := testing.AllocsPerRun(10, func() {
		if got, err := CountEntries(kmsg.Metadata, 12, data); got != 1000+tagEntries || err != nil {
			t.Errorf("%d entries: %v", got, err)
		}
	})
	if allocations > 1 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestItemsUnderALongNameCountForMore(t *testing.T) {
	for length, want := range map[int]int{249: 2 + 10, 4 * nameBytes: 2 + 10*5} {
		req := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: strings.Repeat("x", length), Partitions: make([]int32, 10)}, {}}}
		if got, err := CountEntries(kmsg.DescribeProducers, 0, rest(t, req)); got != want || err != nil {
			t.Errorf("a name of %d bytes: %d entries (%v), want %d", length, got, err, want)
		}
	}
}

// FuzzCountEntries checks that no request hides entries from the count.
func FuzzCountEntries(f *testing.F) {
	requests := everyRequest()
	for i, req := range requests {
		f.Add(uint16(i), rest(f, req))
	}
	f.Fuzz(func(t *testing.T, which uint16, data []byte) {
		like := requests[int(which)%len(requests)]
		key, version := kmsg.Key(like.Key()), like.GetVersion()
		got, err := CountEntries(key, version, data)
		req := key.Request()
		if err != nil || Decode(req, version, data) != nil {
			return
		}
		if want := decodedEntries(reflect.ValueOf(req)); got < want && !hasTaggedArray(key, version) {
			t.Errorf("%T v%d: counted %d entries of %d", req, version, got, want)
		}
	})
}

// hasTaggedArray names the requests between Kafka's own brokers whose tagged fields hold arrays.
func hasTaggedArray(key kmsg.Key, version int16) bool {
	return key == kmsg.BrokerHeartbeat && version >= 1 || key == kmsg.UpdateMetadata && version >= 8
}
