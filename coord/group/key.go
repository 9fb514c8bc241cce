package group

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weir-mq/weir/coord/machine"
)

// A kind is the number with which a record's key begins. The numbers are Kafka's.
type kind int16

const (
	kindOffset       kind = 1
	kindClassicGroup kind = 2
	kindGroupEpoch   kind = 3
	kindMember       kind = 5
	kindTargetEpoch  kind = 6
	kindTarget       kind = 7
	kindHolding      kind = 8
)

// shareKinds has the numbers under which a share group keeps the same kinds of record.
var shareKinds = map[kind]kind{kindMember: 10, kindGroupEpoch: 11, kindTargetEpoch: 12, kindTarget: 13, kindHolding: 14}

// A key names what a record is about.
type key struct {
	kind           kind
	share          bool
	group          string
	member         string // of kindMember, kindTarget and kindHolding
	topicPartition        // of kindOffset
}

func (k key) with(value []byte) machine.Record {
	return machine.Record{Key: k.appendTo(make([]byte, 0, 10+len(k.group)+len(k.member)+len(k.topic))), Value: value}
}

func (k key) appendTo(b []byte) []byte {
	number := k.kind
	if k.share {
		number = shareKinds[k.kind]
	}
	b = kbin.AppendString(kbin.AppendInt16(b, int16(number)), k.group)
	switch k.kind {
	case kindOffset:
		b = kbin.AppendInt32(kbin.AppendString(b, k.topic), k.partition)
	case kindMember, kindTarget, kindHolding:
		b = kbin.AppendString(b, k.member)
	}
	return b
}

func (k key) tombstone() machine.Record { return k.with(nil) }

// parseKey shares the names that the key has in common with an earlier one. The offsets of a commit
// then have one copy of their topic's.
func parseKey(b []byte, earlier key) (k key, known bool, err error) {
	r := kbin.Reader{Src: b}
	if k.kind = kind(r.Int16()); k.kind > kindHolding {
		for same, number := range shareKinds {
			if number == k.kind {
				k.kind, k.share = same, true
			}
		}
	}
	switch k.kind {
	case kindOffset:
		k.group, k.topic, k.partition = readName(&r, earlier.group), readName(&r, earlier.topic), r.Int32()
	case kindClassicGroup, kindGroupEpoch, kindTargetEpoch:
		k.group = r.String()
	case kindMember, kindTarget, kindHolding:
		k.group, k.member = r.String(), r.String()
	default:
		return k, false, nil
	}
	return k, true, r.Complete()
}

func readName(r *kbin.Reader, likely string) string {
	if name := r.Span(int(r.Int16())); string(name) != likely {
		return string(name)
	}
	return likely
}
