package engine

import (
	"testing"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
)

func (r *rig) advised(advice disk.Advice) (ops, bytes int) {
	return r.count(memdisk.Kind(advice), logSuffix)
}

func TestNoAdviceIsGivenUnlessSet(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.Fsync = config.FsyncInterval
		r.fill(40, 100_000)
		r.must(r.store.Checkpoint())
		_, err := readFrom(r.log, 0)
		r.must(err)
		for _, advice := range []disk.Advice{disk.Reserve, disk.WriteBack, disk.ReadAhead} {
			ops, _ := r.advised(advice)
			equal(r, string(advice), ops, 0)
		}
	})
}

func TestSmallSegmentsReserveNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.storage.PreallocateBytes = 16 << 20
		r.restart()
		r.fill(10, 100_000)
		ops, _ := r.advised(disk.Reserve)
		equal(r, "reservations for a megabyte", ops, 0)
		r.fill(10, 100_000)
		ops, _ = r.advised(disk.Reserve)
		equal(r, "reservations for two, a quarter more each time", ops, 3)
	})
}

func TestWriteBackFollowsTheAppends(t *testing.T) {
	for policy, want := range map[config.Fsync]int{config.FsyncInterval: 5, config.FsyncAlways: 0, config.FsyncNever: 0} {
		withRig(t, func(r *rig) {
			r.storage.WriteBackBytes, r.topic.Fsync = 700_000, policy
			r.restart()
			r.fill(39, 100_000)
			ops, bytes := r.advised(disk.WriteBack)
			equal(r, "write-backs under "+policy.String(), ops, want)
			equal(r, "their hundreds of thousands of bytes, with rounding", (bytes+50_000)/100_000, 7*want)
		})
	}
}

func TestOnlyReadersOfOldRecordsReadAhead(t *testing.T) {
	withRig(t, func(r *rig) {
		r.storage.ReadAheadBytes = 5000
		r.restart()
		r.fill(10, large)
		readFirst := func() (ops, bytes int) {
			slice, err := r.log.Read(Query{Limit: 10, MaxBytes: 1, AtLeastOne: true, MayBlock: true})
			r.must(err)
			slice.Release()
			return r.advised(disk.ReadAhead)
		}
		ops, _ := readFirst()
		equal(r, "read-aheads of recent records", ops, 0)
		r.must(r.store.Checkpoint())
		_, bytes := readFirst()
		equal(r, "bytes read ahead of old ones", bytes, 5000)
	})
}
