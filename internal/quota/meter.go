package quota

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"
)

const (
	// Burst is how much unused time a meter saves up.
	Burst = time.Second
	// maxDebt keeps a mistyped rate from shutting a client out for days.
	maxDebt = time.Hour
	// maxMeters bounds what made-up client ids can take. Past it, new ones share a meter.
	maxMeters = 100_000
)

var seed = maphash.MakeSeed()

// Meters are all of a broker's. The zero value is ready.
type Meters struct {
	mu      sync.Mutex
	byHash  map[uint64]*Meter // of the key, the rate and the entity; a client id can be 32 KiB long
	sweptAt time.Time
}

// A Meter holds those who share it to a rate.
type Meter struct {
	Rate float64

	mu      sync.Mutex
	paidAt  time.Time // when all that was charged so far is within the rate
	retired bool
}

// Find returns a client's meter, or nil if it has no quota.
func (all *Meters) Find(t Table, key Key, user, clientID string, now time.Time) *Meter {
	rate, sharers := t.find(key, user, clientID)
	if rate == 0 {
		return nil
	}
	type identity struct {
		Entity
		key  Key
		rate float64 // so that a new rate starts with no debt
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if now.Sub(all.sweptAt) > 10*Burst {
		maps.DeleteFunc(all.byHash, func(_ uint64, m *Meter) bool { return m.retire(now) })
		all.sweptAt = now
	}
	hash := maphash.Comparable(seed, identity{sharers, key, rate})
	if all.byHash[hash] == nil && len(all.byHash) >= maxMeters {
		hash = maphash.Comparable(seed, identity{key: key, rate: rate})
	}
	if all.byHash == nil {
		all.byHash = map[uint64]*Meter{}
	}
	if all.byHash[hash] == nil {
		all.byHash[hash] = &Meter{Rate: rate, paidAt: now.Add(-Burst)}
	}
	return all.byHash[hash]
}

// retire ends a meter that a new one would not differ from.
func (m *Meter) retire(now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retired = now.Sub(m.paidAt) > Burst
	return m.retired
}

// Retired says that Find has to be asked again.
func (m *Meter) Retired() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.retired
}

// Trim lowers the most bytes of a reply to a burst's worth, so that one reply does not earn a pause that the
// client would take for a failure. A nil meter lowers nothing.
func (m *Meter) Trim(maxBytes int64) int64 {
	if m == nil || float64(maxBytes) <= m.Rate*Burst.Seconds() {
		return maxBytes
	}
	return int64(m.Rate * Burst.Seconds())
}

// Charge counts bytes, and returns how long the client has to pause to be within its rate.
func (m *Meter) Charge(bytes int64, now time.Time) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	debt := max(m.paidAt.Sub(now), -Burst) + time.Duration(min(float64(bytes)/m.Rate, maxDebt.Seconds())*float64(time.Second))
	m.paidAt = now.Add(min(debt, maxDebt))
	return max(m.paidAt.Sub(now), 0)
}
