//go:build e2e

package differential

import (
	"encoding/binary"
	"hash/crc32"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// An id is a value that each broker chooses for itself. Its Go type tells the kinds apart.
type id = any

// noIDs mean "none" to both brokers.
var noIDs = []id{[16]byte{}, int64(-1), "", int32(0)}

// isID says whether a field of the given name and type holds an id.
func isID(field string, v reflect.Value) bool {
	switch field {
	case "TopicID", "ProducerID", "ProducerIDFilters", "SessionID", "MemberID", "LeaderID", "ClusterID", "Dir":
		return v.Kind() != reflect.Pointer && v.Kind() != reflect.Slice && (field != "LeaderID" || v.Kind() == reflect.String)
	}
	return false
}

// An idMap pairs Kafka's ids with Weir's, one to one. Scenarios know only Kafka's.
type idMap struct{ toWeir, toKafka map[id]id }

func newIDMap() idMap {
	m := idMap{map[id]id{}, map[id]id{}}
	for _, none := range noIDs {
		m.pair(none, none)
	}
	return m
}

// pair says whether two ids stand for the same thing. Two that are both new do from now on.
func (m idMap) pair(kafka, weir id) bool {
	if m.toWeir[kafka] == nil && m.toKafka[weir] == nil {
		m.toWeir[kafka], m.toKafka[weir] = weir, kafka
	}
	return m.toWeir[kafka] == weir
}

// weirs returns Weir's id for one in a request. One that the scenario made up stands for itself.
func (m idMap) weirs(kafka id) id {
	if m.toWeir[kafka] == nil {
		m.toWeir[kafka], m.toKafka[kafka] = kafka, kafka
	}
	return m.toWeir[kafka]
}

// translate replaces the ids in a request with Weir's.
func (m idMap) translate(req kmsg.Request) {
	walk("", reflect.ValueOf(req), func(field string, v reflect.Value) {
		if isID(field, v) {
			v.Set(reflect.ValueOf(m.weirs(v.Interface())))
		} else if field == "Records" && v.Len() >= record.HeaderSize {
			m.translateBatch(v.Bytes())
		}
	})
}

// Where a batch's header has its fields.
const (
	crcAt        = 17
	attributesAt = 21
	producerIDAt = 43
)

// translateBatch leaves a wrong CRC wrong.
func (m idMap) translateBatch(b record.Batch) {
	sound := b.CheckCRC() == nil
	binary.BigEndian.PutUint64(b[producerIDAt:], uint64(m.weirs(b.ProducerID()).(int64)))
	if sound {
		binary.BigEndian.PutUint32(b[crcAt:], crc32.Checksum(b[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	}
}
