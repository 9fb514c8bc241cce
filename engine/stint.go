package engine

import (
	"runtime"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// stintTime is how long background work goes on before it looks whether it is in the way.
	stintTime = 500 * time.Microsecond
	// stintBytes is how much is read between looks at the clock.
	stintBytes = 32 << 10
	// shareBurst is how much unused time a share saves up, so that a short job never waits.
	shareBurst = 10 * time.Millisecond
	// maxCharge is the length of a stint that has stalled. It bounds the pause that one can earn.
	maxCharge = 5 * shareBurst
	// appendShadow is how long after an append the store still counts as being written to.
	appendShadow = 2 * time.Millisecond
)

// newShare returns an allowance of time, in nanoseconds, that is a percentage of all cores'.
func newShare(percent int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(max(percent, 1)*config.Cores())*rate.Limit(time.Second)/100, int(shareBurst))
}

// noteAppend writes only once a millisecond, so that the event loops do not contend.
func (s *Store) noteAppend(nowMs int64) {
	if s.lastAppendMs.Load() != nowMs {
		s.lastAppendMs.Store(nowMs)
	}
}

// A stint holds one goroutine's work to the spare time and a share. It counts time by the clock, so that
// a slow disk is spared as a busy core is, and only time in which records were appended.
type stint struct {
	store *Store
	share *rate.Limiter
	began time.Time
	bytes int // read since the last look at the clock
}

// read counts bytes, and says whether it is time to call rest.
func (s *stint) read(bytes int) bool {
	s.bytes += bytes
	return s.bytes >= stintBytes
}

// readBatch is read for a batch. One that is compressed may have cost any time, however small it is.
func (s *stint) readBatch(b record.Batch) bool { return s.read(len(b)) || b.Codec() != record.None }

// rest pauses if the work has had its share. It returns an error once the store has stopped.
func (s *stint) rest() error {
	if s.bytes = 0; time.Since(s.began) >= stintTime {
		runtime.Gosched() // a loop that waits for this core would have appended
		if pause := s.charge(); pause > 0 {
			s.store.pause(pause)
		}
		s.began = time.Now()
	}
	return s.store.Err()
}

// charge accounts for the time since the last rest, and returns the pause that is due. A stall always
// comes out of the share: the disk may be busy though the cores are not.
func (s *stint) charge() (pause time.Duration) {
	now := time.Now()
	spent := min(now.Sub(s.began), maxCharge)
	if spent < maxCharge && s.store.spare.covers(spent, now) || s.store.lastAppendMs.Load() < s.began.Add(-appendShadow).UnixMilli() {
		return 0
	}
	for ; spent > 0; spent -= shareBurst {
		pause = s.share.ReserveN(now, int(min(spent, shareBurst))).DelayFrom(now)
	}
	return pause
}
