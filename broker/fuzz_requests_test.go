package broker_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// dice are a fuzz input, read as a series of choices. The first of a choice is the likeliest to get
// a request past its handler's checks. Once the input runs out it is always taken, or with
// more set, mostly: a fuzzer takes long to grow an input that fills many requests.
type dice struct {
	input []byte
	more  *rand.Rand
}

func (d *dice) roll() (n int) {
	switch {
	case len(d.input) > 0:
		n, d.input = int(d.input[0]), d.input[1:]
	case d.more != nil && d.more.IntN(4) == 0:
		n = d.more.IntN(256)
	}
	return n
}

// evenly is roll for a choice that has no likeliest.
func (d *dice) evenly() int {
	if len(d.input) == 0 && d.more != nil {
		return d.more.IntN(256)
	}
	return d.roll()
}

func (d *dice) bytes() []byte {
	b := make([]byte, d.roll()%32)
	for i := range b {
		b[i] = byte(d.evenly())
	}
	return b
}

func choose[T any](d *dice, from ...T) T { return from[d.roll()%len(from)] }

// A scene is what exists on the broker for a request to name.
type scene struct {
	*dice
	classic  *joiner
	consumer *beater
	workers  testGroup // a share group with one member, who is named as the consumer is
	idle     testGroup // a share group with none
	x        transactor
}

// request makes up a request of any kind, going by the types and the names of its fields.
func (s scene) request(key kmsg.Key, version int16) kmsg.Request {
	req := key.Request()
	s.fill(reflect.ValueOf(req).Elem(), key.Name()+".")
	req.SetVersion(version)
	return req
}

// fill takes a field's name after that of its API.
func (s scene) fill(v reflect.Value, name string) {
	switch {
	case v.Type() == reflect.TypeFor[kmsg.Tags]():
	case v.Kind() == reflect.Struct:
		api, _, _ := strings.Cut(name, ".")
		for i := range v.NumField() {
			s.fill(v.Field(i), api+"."+v.Type().Field(i).Name)
		}
	case v.Kind() == reflect.Pointer:
		if isSet := s.roll()%4 < 3; isSet != containsAny(name, "InstanceID", "Regex", "Assignor") {
			v.Set(reflect.New(v.Type().Elem()))
			s.fill(v.Elem(), name)
		}
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes(s.blob(name))
	case v.Kind() == reflect.Slice:
		if n := choose(s.dice, 1, 1, 2, 3, 0, -1); n >= 0 {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			s.fill(v.Index(i), name)
		}
	case v.Kind() == reflect.Array:
		v.Set(reflect.ValueOf(choose(s.dice, s.x.id, [16]byte{}, [16]byte{1})).Convert(v.Type()))
	case v.Kind() == reflect.String:
		v.SetString(s.text(name))
	case v.Kind() == reflect.Bool:
		v.SetBool(s.roll()%2 == 1)
	case v.CanInt():
		likely, top := s.number(name), int64(math.MaxInt64>>(64-v.Type().Bits()))
		v.SetInt(choose(s.dice, likely, likely, likely, 0, 1, -1, 2, -2, 3, -3, 4, 100, likely+1, likely-1, top, top-1, -top-1))
	}
}

func (s scene) number(name string) int64 {
	switch {
	case containsAny(name, ".ProducerID"):
		return s.x.producerID
	case containsAny(name, ".ProducerEpoch"):
		return int64(s.x.epoch)
	case containsAny(name, ".Generation"):
		return int64(s.classic.generation)
	case containsAny(name, ".MemberEpoch"):
		return int64(s.consumer.epoch)
	case containsAny(name, "Timeout", "MaxBytes"):
		return 30_000
	case containsAny(name, ".ResourceType"):
		return int64(kmsg.ConfigResourceTypeTopic)
	case containsAny(name, ".Replicas", ".Count"):
		return 1
	case containsAny(name, "LeaderEpoch", "FetchedEpoch", ".Acks", ".NumPartitions", ".ReplicationFactor"):
		return -1
	}
	return 0
}

func (s scene) text(name string) string {
	groups, members := []string{s.classic.id, s.consumer.id}, []string{s.classic.join.MemberID, s.consumer.member}
	if containsAny(name, "ConsumerGroup") {
		groups[0], members[0] = groups[1], members[1]
	} else if containsAny(name, "ShareGroupOffsets") {
		groups = []string{s.idle.id, s.workers.id, s.classic.id}
	} else if containsAny(name, "Share") {
		groups[0], members[0] = s.workers.id, members[1]
	}
	var likely []string
	switch {
	case containsAny(name, ".Topic", "TopicNames", ".ResourceName"):
		likely = []string{s.x.name, "new", "__consumer_offsets", "__transaction_state", "1"}
	case containsAny(name, ".Group", ".CoordinatorKey"):
		likely = groups
	case containsAny(name, ".MemberID"):
		likely = members
	case containsAny(name, ".Transaction"):
		likely = []string{s.x.txnID}
	case containsAny(name, ".ProtocolType"):
		likely = []string{s.classic.join.ProtocolType, "consumer"}
	case containsAny(name, "JoinGroup.Name", ".Protocol"):
		likely = []string{*s.classic.protocol}
	case containsAny(name, "Name"):
		likely = []string{"retention.ms", "cleanup.policy", "segment.ms", "max.message.bytes", "compression.type", "min.insync.replicas", "log.retention.bytes"}
	default:
		likely = []string{"1", "compact", "zstd", "-1", ".*", "range", "Stable", "Ongoing"}
	}
	switch s.roll() % 8 {
	case 5:
		return ""
	case 6:
		return string(s.bytes())
	case 7:
		return strings.Repeat("x", choose(s.dice, 1, 249, 250, math.MaxInt16, math.MaxInt16+1))
	}
	return choose(s.dice, likely...)
}

func (s scene) blob(name string) []byte {
	if !containsAny(name, ".Records") || s.roll()%8 == 7 {
		return s.bytes()
	}
	opts := record.BuildOptions{Codec: choose(s.dice, record.None, record.Gzip, record.Snappy, record.LZ4, record.Zstd)}
	if kind := s.roll() % 3; kind > 0 {
		var p struct {
			ProducerID    int64
			ProducerEpoch int16
			Sequence      int32
		}
		s.fill(reflect.ValueOf(&p).Elem(), name)
		opts.Producer, opts.Transactional = &record.Producer{ID: p.ProducerID, Epoch: p.ProducerEpoch, Sequence: p.Sequence}, kind == 2
	}
	records := make([]record.Record, 1+s.roll()%3)
	for i := range records {
		records[i] = record.Record{Key: s.bytes(), Value: s.bytes(), Timestamp: choose[int64](s.dice, 1, -1, 0, math.MaxInt64, math.MinInt64)}
	}
	return record.Build(opts, records...)
}
