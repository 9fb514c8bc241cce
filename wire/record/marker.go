package record

import (
	"encoding/binary"
	"errors"
)

// A Marker ends a producer's transaction in one partition.
type Marker struct {
	ProducerID       int64
	ProducerEpoch    int16
	Commit           bool
	CoordinatorEpoch int32
}

var errNotMarker = errors.New("the batch is not a transaction marker")

// Batch returns the control batch that stands for the marker in a log.
func (m Marker) Batch(nowMs int64) Batch {
	key := []byte{0, 0, 0, 0} // a version, and the type
	if m.Commit {
		key[3] = 1
	}
	value := binary.BigEndian.AppendUint32([]byte{0, 0}, uint32(m.CoordinatorEpoch))
	producer := &Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch, Sequence: -1}
	return Build(BuildOptions{Producer: producer, Transactional: true, Control: true}, Record{Timestamp: nowMs, Key: key, Value: value})
}

// Marker returns the marker that a whole control batch holds.
func (b Batch) Marker() (Marker, error) {
	for r, err := range b.Records() {
		if err != nil || !b.IsControl() || len(r.Key) < 4 || len(r.Value) < 6 || binary.BigEndian.Uint16(r.Key[2:]) > 1 {
			break
		}
		return Marker{b.ProducerID(), b.ProducerEpoch(), r.Key[3] == 1, int32(binary.BigEndian.Uint32(r.Value[2:]))}, nil
	}
	return Marker{}, errNotMarker
}
