package share

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/testsize"
)

// A model keeps each record's standing by itself, and follows a window through random events. Failovers
// take both back to the last save, which reaches a store by its changed pages alone.
type model struct {
	*testing.T
	*rand.Rand
	d     config.Delivery
	w     *window
	nowMs int64

	records []standing // by offset, one for each in the log
	dead    int64
	offers  []*appetite
	tickets uint64

	store, sent  pages
	savedRecords []standing
	savedDead    int64
	savedChanges uint64

	// What members have been told, which no failover may contradict.
	toldCount []int16
	toldDone  []bool
	accepted  []int64 // and not yet saved
}

const members, lockMs = 4, 300

func newModel(t *testing.T, seed uint64) *model {
	m := &model{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), w: newWindow(0), nowMs: 1000, store: pages{}}
	m.d = config.Delivery{
		LockDuration: lockMs * time.Millisecond, CountLimit: 1 + m.IntN(6), MaxRecordLocks: 1 + m.IntN(1500), Renew: true,
		RetryBackoff: time.Duration(m.IntN(3)) * 100 * time.Millisecond, RetryBackoffMax: time.Second,
	}
	if m.IntN(3) > 0 {
		m.d.DeadLetters.Topic = "dlq"
	}
	m.save()
	return m
}

func TestWindowFollowsItsModel(t *testing.T) {
	// Working off a whole backlog is slow, so the short form does it only for its first seeds.
	seeds, drainedSeeds, paged := uint64(40), uint64(4), false
	if testsize.Full() {
		seeds, drainedSeeds = 3000, 3000
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, seed)
			common := []func(){m.produce, m.offer, m.offer, m.answer, m.answer, m.acknowledge, m.acknowledge, m.pass, m.post, m.save}
			events := append(slices.Repeat(common, 3), m.leave, m.skip, m.revive, m.failOver)
			for range 300 {
				events[m.IntN(len(events))]()
				m.compare()
				paged = paged || len(m.sent) > 2
			}
			// With no more faults, everything gets done.
			for round := 0; m.count(finished) < int64(len(m.records)); round++ {
				if round > 50*len(m.records) {
					t.Fatalf("no progress: %v", m.w.spans)
				}
				for _, event := range []func(){m.offer, m.answer, m.answer, m.acknowledge, m.pass, m.post} {
					event()
				}
				if round == 100 && seed >= drainedSeeds {
					break
				}
			}
			m.compare()
		})
	}
	if !paged {
		t.Error("no window grew beyond one page")
	}
}

func (m *model) count(phases ...phase) (n int64) {
	for _, r := range m.records {
		if slices.Contains(phases, r.phase) {
			n++
		}
	}
	return n
}

// compare checks that the window gives each record the standing that the model does.
func (m *model) compare() {
	got := make([]standing, len(m.records))
	for offset := range m.w.end {
		got[offset].phase = finished
	}
	var tally [finished]int64
	for i, s := range m.w.spans {
		if s.size() <= 0 || i > 0 && s.first < m.w.spans[i-1].end {
			m.Fatalf("span %d is out of order: %v", i, m.w.spans)
		}
		tally[s.phase] += s.size()
		for offset := s.first; offset < s.end; offset++ {
			got[offset] = s.standing
		}
	}
	for offset, want := range m.records {
		if got[offset] != want {
			m.Fatalf("offset %d is %+v, want %+v", offset, got[offset], want)
		}
	}
	if tally != m.w.records || m.w.dead != m.dead {
		m.Fatalf("the window counts %v and %d dead, want %v and %d", m.w.records, m.w.dead, tally, m.dead)
	}
}

// save does nothing unless the window says that it has changed.
func (m *model) save() {
	if m.sent != nil && m.w.changes == m.savedChanges {
		return
	}
	encoded := m.w.encode()
	if m.IntN(10) == 0 {
		m.sent = nil
	}
	maps.Copy(m.store, encoded.since(m.sent))
	m.sent, m.savedChanges, m.savedRecords, m.savedDead = encoded, m.w.changes, slices.Clone(m.records), m.dead
	for _, offset := range m.accepted {
		m.toldDone[offset] = true
	}
	m.accepted = nil
}

func (m *model) failOver() {
	if m.IntN(2) == 0 {
		m.save()
	}
	var err error
	if m.w, err = m.store.decode(); err != nil {
		m.Fatal(err)
	}
	m.w.takeOver(never, &m.d, m.nowMs)
	clear(m.records)
	copy(m.records, m.savedRecords)
	m.dead, m.offers, m.accepted, m.savedChanges = m.savedDead, nil, nil, 0
	for i := range m.records {
		if r := &m.records[i]; r.phase == locked || r.phase == offered {
			m.fail(r)
		}
	}
	m.nowMs += 2000 // past any back-off, whose end may not have been saved
	m.pass()
}
