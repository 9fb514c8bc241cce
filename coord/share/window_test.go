package share

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire"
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

const members = 4

func newModel(t *testing.T, seed uint64) *model {
	m := &model{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), w: newWindow(0), nowMs: 1000, store: pages{}}
	m.d = config.Delivery{
		LockDuration: 300 * time.Millisecond, CountLimit: 1 + m.IntN(6), MaxRecordLocks: 1 + m.IntN(1500), Renew: true,
		RetryBackoff: time.Duration(m.IntN(3)) * 100 * time.Millisecond, RetryBackoffMax: time.Second,
	}
	if m.IntN(3) > 0 {
		m.d.DeadLetters.Topic = "dlq"
	}
	m.save()
	return m
}

func (m *model) produce() {
	n := m.IntN(100)
	m.records, m.toldCount, m.toldDone = append(m.records, make([]standing, n)...), append(m.toldCount, make([]int16, n)...), append(m.toldDone, make([]bool, n)...)
}

func (m *model) count(phases ...phase) (n int64) {
	for _, r := range m.records {
		if slices.Contains(phases, r.phase) {
			n++
		}
	}
	return n
}

func (m *model) eachOf(a *appetite, visit func(offset int64, deliveries int16)) {
	for _, got := range a.got {
		for offset := got.First; offset <= got.Last; offset++ {
			visit(offset, got.Deliveries)
		}
	}
}

// offer reads the log in batches of ten.
func (m *model) offer() {
	m.tickets++
	a := &appetite{ticket: members + m.tickets, records: 1 + m.Int64N(400), strict: m.IntN(2) == 0}
	limit := min(a.records, int64(m.d.MaxRecordLocks)-m.count(locked, offered))
	for a.records > 0 {
		wanted, found := m.w.next(a, &m.d)
		if !found || wanted.first >= int64(len(m.records)) {
			break
		}
		m.w.offer(a, extent{wanted.first, min((wanted.end+9)/10*10, int64(len(m.records)))}, &m.d)
	}
	first := int64(slices.IndexFunc(m.records, func(r standing) bool { return r.ready() }))
	if (first >= 0 && limit > 0) != (len(a.got) > 0) || len(a.got) > 0 && a.got[0].First != first {
		m.Fatalf("offered %v with room for %d, and the first ready record is %d", a.got, limit, first)
	}
	var total, last int64 = 0, -1
	var lastAttempt bool
	m.eachOf(a, func(offset int64, deliveries int16) {
		r := &m.records[offset]
		if !r.ready() || deliveries != r.count+1 || int(deliveries) > m.d.CountLimit || offset <= last {
			m.Fatalf("offset %d is %+v, and was offered in %v", offset, *r, a.got)
		}
		*r, total, last = standing{phase: offered, holder: a.ticket, count: deliveries}, total+1, offset
		lastAttempt = lastAttempt || int(deliveries) == m.d.CountLimit && deliveries > 2
	})
	if !a.strict {
		limit += 9
	}
	if total > max(limit, 0) || lastAttempt && total > 1 {
		m.Fatalf("offered %v with room for %d and %d attempts", a.got, limit, m.d.CountLimit)
	}
	if total > 0 {
		m.offers = append(m.offers, a)
	}
}

// answer ends the oldest offer.
func (m *model) answer() {
	if len(m.offers) == 0 {
		return
	}
	a, holder := m.offers[0], 1+m.Uint64N(members)
	if m.offers = m.offers[1:]; m.IntN(8) == 0 {
		m.w.withdraw(a)
		m.eachOf(a, func(offset int64, deliveries int16) { m.records[offset] = standing{count: deliveries - 1} })
		return
	}
	m.save()
	m.w.deliver(a, holder, &m.d, m.nowMs)
	m.eachOf(a, func(offset int64, deliveries int16) {
		if m.toldDone[offset] || deliveries <= m.toldCount[offset] {
			m.Fatalf("offset %d came for delivery %d after %d, or after it was done (%t)", offset, deliveries, m.toldCount[offset], m.toldDone[offset])
		}
		m.toldCount[offset] = deliveries
		m.records[offset] = standing{phase: locked, holder: holder, count: deliveries, dueMs: m.nowMs + 301}
	})
}

func (m *model) fail(r *standing) {
	if int(r.count) >= m.d.CountLimit {
		m.giveUp(r, exhausted)
	} else if *r = (standing{count: r.count}); m.d.RetryBackoff > 0 {
		r.dueMs = m.nowMs + 1 + min(m.d.RetryBackoff<<(r.count-1), time.Second).Milliseconds()
	}
}

func (m *model) giveUp(r *standing, why phase) {
	if *r = (standing{phase: why, count: r.count}); m.d.DeadLetters.Topic == "" {
		*r, m.dead = standing{phase: finished}, m.dead+1
	}
}

func (m *model) acknowledge() {
	holder, kept, stray := 1+m.Uint64N(members), accept, int64(-1)
	if m.IntN(6) == 0 && m.w.end > m.w.start() {
		stray = m.w.start() + m.Int64N(m.w.end-m.w.start())
	}
	var acks []Acknowledgement
	valid := true
	for i, r := range m.records {
		offset, held := int64(i), r.phase == locked && r.holder == holder
		if offset != stray && (!held || m.IntN(20) == 0) {
			continue
		}
		if valid = valid && held; m.IntN(2) == 0 {
			kept = []verdict{accept, accept, accept, gap, release, release, release, reject, renew}[m.IntN(9)]
		}
		if last := len(acks) - 1; last >= 0 && acks[last].Last == offset-1 && m.IntN(10) > 0 {
			acks[last].Last, acks[last].Types = offset, append(acks[last].Types, int8(kept))
		} else {
			acks = append(acks, Acknowledgement{offset, offset, []int8{int8(kept)}})
		}
	}
	v, err := parseVerdicts(acks, gap, renew)
	if err == nil {
		err = m.w.acknowledge(holder, v, &m.d, m.nowMs)
	}
	if valid != (err == nil) || !valid && !errors.Is(err, kerr.InvalidRecordState) {
		m.Fatalf("acknowledging %v gave %v", acks, err)
	}
	for i := 0; valid && i < len(acks); i++ {
		for j, code := range acks[i].Types {
			offset := acks[i].First + int64(j)
			switch r := &m.records[offset]; verdict(code) {
			case release:
				m.fail(r)
			case reject:
				m.giveUp(r, rejected)
			case renew:
				r.dueMs = m.nowMs + 301
			default:
				*r, m.accepted = standing{phase: finished}, append(m.accepted, offset)
			}
		}
	}
}

// pass runs tick only when the window has asked for it.
func (m *model) pass() {
	if m.nowMs += m.Int64N(120); m.nowMs >= m.w.wakeMs {
		m.w.tick(&m.d, m.nowMs)
	}
	for i := range m.records {
		if r := &m.records[i]; r.dueMs != 0 && r.dueMs <= m.nowMs && r.phase == locked {
			m.fail(r)
		} else if r.dueMs <= m.nowMs {
			r.dueMs = 0
		}
	}
}

func (m *model) leave() {
	holder, orderly := 1+m.Uint64N(members), m.IntN(2) == 0
	m.w.leave(holder, orderly, &m.d, m.nowMs)
	for i := range m.records {
		if r := &m.records[i]; r.phase == locked && r.holder == holder {
			if m.fail(r); orderly {
				r.dueMs = 0
			}
		}
	}
}

func (m *model) post() {
	var cuts []extent
	var letters int64
	for _, s := range m.w.letters(50) {
		for offset := s.first; offset < s.end; offset++ {
			if r := m.records[offset]; r != s.standing || r.phase == exhausted && int(r.count) != m.d.CountLimit {
				m.Fatalf("offset %d is %+v, and got the letter %+v", offset, r, s)
			}
			m.records[offset] = standing{phase: finished}
		}
		cuts, letters = append(cuts, s.extent), letters+s.size()
	}
	m.w.posted(cuts, letters)
	m.dead += letters
}

func (m *model) someOffsets() extent {
	first := m.Int64N(int64(len(m.records)) + 1)
	return extent{first, min(first+m.Int64N(30), int64(len(m.records)))}
}

func (m *model) skip() {
	e := m.someOffsets()
	m.w.skip(e)
	for offset := e.first; offset < e.end; offset++ {
		if m.records[offset].phase == waiting {
			m.records[offset] = standing{phase: finished}
		}
	}
}

func (m *model) revive() {
	e := m.someOffsets()
	m.save()
	if err := m.w.revive([]extent{e}); err != nil {
		m.Fatal(err)
	}
	for offset := e.first; offset < e.end; offset++ {
		if m.records[offset].phase == finished {
			m.records[offset], m.dead, m.toldCount[offset], m.toldDone[offset] = standing{}, max(m.dead-1, 0), 0, false
		}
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

func TestWindowFollowsItsModel(t *testing.T) {
	seeds, paged := uint64(40), false
	if os.Getenv("WEIR_TEST_FULL") != "" {
		seeds = 3000
	}
	for seed := range seeds {
		t.Run("", func(t *testing.T) { // its number is the seed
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
				if round == 100 && os.Getenv("WEIR_TEST_FULL") == "" && seed > 3 {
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

func fetchAll(w *window, d *config.Delivery, holder uint64, logEnd int64) []wire.Acquired {
	a := &appetite{ticket: 99, records: never}
	if wanted, found := w.next(a, d); found && wanted.first < logEnd {
		w.offer(a, extent{wanted.first, min(wanted.end, logEnd)}, d)
		w.deliver(a, holder, d, 0)
	}
	return a.got
}

func TestRecordThatKillsWorkersDiesAlone(t *testing.T) {
	const poison, records = 37, 100
	w, d := newWindow(0), &config.Delivery{LockDuration: time.Second, CountLimit: 5, MaxRecordLocks: 2000}
	for got := fetchAll(w, d, 1, records); got != nil; got = fetchAll(w, d, 1, records) {
		if got[0].First <= poison && poison <= got[0].Last {
			w.leave(1, false, d, 0)
		} else if err := w.acknowledge(1, verdicts{[]extent{{got[0].First, got[0].Last + 1}}, []verdict{accept}}, d, 0); err != nil {
			t.Fatal(err)
		}
	}
	if w.start() != records || w.dead != 1 {
		t.Errorf("the window starts at %d with %d dead", w.start(), w.dead)
	}
}

func TestWaitingRecordsAreBoundedAndSavedByThePage(t *testing.T) {
	w, d := newWindow(0), &config.Delivery{LockDuration: time.Second, CountLimit: 5, MaxRecordLocks: 1000, RetryBackoff: time.Hour}
	var before pages
	for got := fetchAll(w, d, 1, never); got != nil; got = fetchAll(w, d, 1, never) {
		before = w.encode()
		v, _ := parseVerdicts([]Acknowledgement{{got[0].First, got[0].Last, slices.Repeat([]int8{int8(accept), int8(release)}, 500)}}, gap, reject)
		if err := w.acknowledge(1, v, d, 0); err != nil {
			t.Fatal(err)
		}
	}
	if w.records[waiting] != MaxWaiting || w.end != 2*MaxWaiting {
		t.Errorf("%d records wait, of %d", w.records[waiting], w.end)
	}
	if after := w.encode(); after.since(before).size() > after.size()/10 {
		t.Errorf("a save has %d of the window's %d bytes", after.since(before).size(), after.size())
	}
	if err := w.revive([]extent{{0, 1}}); !errors.Is(err, kerr.ThrottlingQuotaExceeded) {
		t.Errorf("a redrive gave %v", err)
	}
}

func TestTakeOverFromALeaderWithMoreRecordsOrAFasterClock(t *testing.T) {
	w, d := newWindow(0), &config.Delivery{LockDuration: time.Second, CountLimit: 5, MaxRecordLocks: 2000, RetryBackoff: time.Second}
	fetchAll(w, d, 1, 10)
	w.leave(1, false, d, 1_000_000)
	w.takeOver(6, d, 0)
	if want := []span{{extent{0, 6}, standing{dueMs: 1001, count: 1}}}; w.end != 6 || !slices.Equal(w.spans, want) {
		t.Errorf("the window ends at %d with %v", w.end, w.spans)
	}
}

func FuzzPages(f *testing.F) {
	w, d := newWindow(5), &config.Delivery{LockDuration: time.Second, CountLimit: 5, MaxRecordLocks: 10}
	fetchAll(w, d, 1, 9)
	f.Add(w.encode()[0], appendNumbers(nil, 1, 2, 3, 2, 0))
	f.Add(w.encode()[0], appendNumbers(nil, 6, 1, 1, 0, 0))
	f.Fuzz(func(t *testing.T, first, other []byte) {
		w, err := pages{0: first, 1: other}.decode()
		if err != nil {
			return
		}
		w.takeOver(never, d, 0)
		fetchAll(w, d, 1, never)
		if again, err := w.encode().decode(); err != nil || again.start() != w.start() || again.end != w.end {
			t.Errorf("%+v came back as %+v: %v", w, again, err)
		}
	})
}
