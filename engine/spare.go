package engine

import (
	"os"
	"sync"
	"time"

	"github.com/weir-mq/weir/internal/cgroup"
	"github.com/weir-mq/weir/internal/config"
)

const (
	// spareWindow is how often the load is read. The kernel tells it in steps of 10 ms.
	spareWindow = 100 * time.Millisecond
	// spareLoad is how full background work may make the cores. Past a half, wake-ups queue behind
	// it, and hyperthreads slow each other.
	spareLoad = 0.5
)

// spareTime is the CPU time that nobody else wants, which stints spend before their shares. Each
// window gets what all other work left of spareLoad in the one before, in the supply that had least.
type spareTime struct {
	supplies func() []cgroup.Supply

	mu     sync.Mutex
	readAt time.Time
	used   []time.Duration // of each supply, at readAt
	worked time.Duration   // by stints, since readAt
	grant  time.Duration
}

func systemSupplies() []cgroup.Supply { return cgroup.Supplies(os.DirFS("/"), config.Cores()) }

// covers notes work that has just been done, and says whether there was spare time for it.
func (s *spareTime) covers(work time.Duration, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.readAt) >= spareWindow {
		s.renew(now)
	}
	s.worked += work
	return s.worked < s.grant
}

// renew starts a window. The first gets nothing, and so does each on a system that does not tell its load.
func (s *spareTime) renew(now time.Time) {
	elapsed, least := now.Sub(s.readAt).Seconds(), 0.0
	var used []time.Duration
	for i, supply := range s.supplies() {
		if used = append(used, supply.Used()); s.used != nil {
			others := max(used[i]-s.used[i]-s.worked, 0).Seconds() / elapsed
			if cores := supply.Cores*spareLoad - others; i == 0 || cores < least {
				least = cores
			}
		}
	}
	s.readAt, s.used, s.worked, s.grant = now, used, 0, time.Duration(least*float64(spareWindow))
}
