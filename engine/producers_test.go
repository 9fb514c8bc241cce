package engine

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/wire/record"
)

// places checks that a batch is accepted at an offset, as a new one or as a retry.
func (r *rig) places(b record.Batch, offset int64) {
	r.Helper()
	e := r.add(b)
	r.must(e.Err)
	equal(r, "offset", e.Base, offset)
}

func TestProducerWindow(t *testing.T) {
	for name, interrupt := range map[string]func(*rig){
		"running":   func(*rig) {},
		"restart":   (*rig).restart,
		"power cut": func(r *rig) { r.reboot(memdisk.Nothing) },
		"records deleted": func(r *rig) {
			r.must(r.log.DeleteBefore(14))
			r.reboot(memdisk.Nothing)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				for i := range int32(7) {
					r.places(producedBy(1, 0, 2*i, 2), int64(2*i))
				}
				interrupt(r)
				for i := int32(2); i < 7; i++ {
					r.places(producedBy(1, 0, 2*i, 2), int64(2*i))
				}
				for _, b := range []record.Batch{producedBy(1, 0, 2, 2), producedBy(1, 0, 12, 1), producedBy(1, 0, 15, 1)} {
					wantError(r, r.add(b).Err, kerr.OutOfOrderSequenceNumber)
				}
				r.places(producedBy(1, 0, 14, 1), 14)
			})
		})
	}
}

func TestProducerEpochs(t *testing.T) {
	withRig(t, func(r *rig) {
		r.places(producedBy(1, 3, 0, 1), 0)
		wantError(r, r.add(producedBy(1, 4, 1, 1)).Err, kerr.OutOfOrderSequenceNumber)
		r.places(producedBy(1, 4, 0, 1), 1)
		r.restart()
		wantError(r, r.add(producedBy(1, 3, 0, 1)).Err, kerr.InvalidProducerEpoch)
		r.holds(0, 2)
	})
}

// Kafka 4.4 answers the same, whether or not the partition was ever written.
func TestUnknownProducerStartsAtAnySequence(t *testing.T) {
	withRig(t, func(r *rig) {
		r.places(producedBy(1, 0, 5, 1), 0)
		r.places(producedBy(2, 3, 5, 1), 1)
	})
}

func TestSequenceWraps(t *testing.T) {
	withRig(t, func(r *rig) {
		r.places(producedBy(1, 0, math.MaxInt32-1, 2), 0)
		r.places(producedBy(1, 0, 0, 1), 2)
		r.places(producedBy(2, 0, math.MaxInt32, 3), 3)
		r.places(producedBy(2, 0, math.MaxInt32, 3), 3)
		r.places(producedBy(2, 0, 2, 1), 6)
	})
}

func TestOneAppendJudgesEachBatch(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(r.log.Prepare())
		r.forget()
		var entries []Entry
		for _, sequence := range []int32{0, 1, 0, 5, 2} {
			entries = append(entries, Entry{Batch: producedBy(1, 0, sequence, 1)})
		}
		_, err := r.log.Append(entries, 0, 0)
		r.must(err)
		wantError(r, entries[3].Err, kerr.OutOfOrderSequenceNumber)
		equal(r, "offsets", [3]int64{entries[1].Base, entries[2].Base, entries[4].Base}, [3]int64{1, 0, 2})
		writes, _ := r.count(memdisk.Write, logSuffix)
		equal(r, "writes", writes, 1)
	})
}

func TestProducersExpire(t *testing.T) {
	withRig(t, func(r *rig) {
		r.places(producedBy(1, 0, 0, 1), 0)
		pass(time.Hour)
		r.places(producedBy(2, 0, 0, 1), 1)
		r.restart()
		r.must(r.store.Retain(time.Now().Add(r.storage.ProducerIDExpiration).UnixMilli()))
		r.restart()
		r.places(producedBy(1, 0, 0, 1), 2)
		r.places(producedBy(2, 0, 0, 1), 1)
	})
}

func TestOldestProducersMakeRoom(t *testing.T) {
	withRig(t, func(r *rig) {
		for id := range int64(250) {
			r.places(producedBy(id, 0, 0, 1), id)
		}
		if n := len(r.log.producers); n > r.storage.MaxProducersPerPartition {
			r.Errorf("the log keeps %d producers", n)
		}
		r.places(producedBy(200, 0, 0, 1), 200)
	})
}
