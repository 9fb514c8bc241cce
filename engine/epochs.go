package engine

import (
	"slices"
	"sort"

	"github.com/weir-mq/weir/internal/coder"
)

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch = -1

// epochStart is the first offset that was written under a leader epoch.
type epochStart struct {
	Epoch  int32
	Offset int64
}

func (e *epochStart) code(c *coder.Coder) {
	coder.Numbers(c, &e.Epoch)
	coder.Numbers(c, &e.Offset)
}

// epochs lists the leader epochs of a log's batches. Epochs and offsets both ascend.
type epochs []epochStart

func (e epochs) last() int32 {
	if len(e) == 0 {
		return NoEpoch
	}
	return e[len(e)-1].Epoch
}

// lastStart returns where the last epoch starts, or -1.
func (e epochs) lastStart() int64 {
	if len(e) == 0 {
		return -1
	}
	return e[len(e)-1].Offset
}

func (e epochs) with(epoch int32, offset int64) epochs {
	if epoch > e.last() {
		return append(e, epochStart{epoch, offset})
	}
	return e
}

// before returns the epochs that start below offset.
func (e epochs) before(offset int64) epochs {
	return slices.Clip(e[:sort.Search(len(e), func(i int) bool { return e[i].Offset >= offset })])
}

// since returns the epochs that a log which starts at offset still needs: those of its
// records, and that of the record before them.
func (e epochs) since(offset int64) epochs {
	return e[max(len(e.before(offset))-1, 0):]
}

// EpochAt returns the leader epoch of the record at offset, or of the last one before it.
func (l *Log) EpochAt(offset int64) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.before(offset + 1).last()
}

// EpochEnd returns the log's highest leader epoch that is not above the given one, and the
// offset where it ends. With no such epoch it returns NoEpoch, and where the first starts.
func (l *Log) EpochEnd(epoch int32) (found int32, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].Epoch > epoch })
	if next == len(l.epochs) {
		return l.epochs.last(), l.end
	}
	return l.epochs[:next].last(), l.epochs[next].Offset
}

// RecordEpoch syncs the log, and then durably notes that it has all that the leader of the
// given epoch started with. The log must have been appended to or restarted before.
func (l *Log) RecordEpoch(epoch int32) error {
	return l.maintain(func() error {
		l.mu.Lock()
		epoch = max(epoch, l.recordedEpoch)
		l.recordedEpoch, l.dirty = epoch, true
		l.mu.Unlock()
		if err := l.save(nil); err != nil {
			return err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.durableEpoch = epoch
		return nil
	})
}
