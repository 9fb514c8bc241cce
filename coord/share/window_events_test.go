package share

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The events here each change the window, and then the model in the way that the rules demand.

func (m *model) produce() {
	n := m.IntN(100)
	m.records, m.toldCount, m.toldDone = append(m.records, make([]standing, n)...), append(m.toldCount, make([]int16, n)...), append(m.toldDone, make([]bool, n)...)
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
		m.records[offset] = standing{phase: locked, holder: holder, count: deliveries, dueMs: m.nowMs + lockMs + 1}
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
	if m.IntN(6) == 0 && m.w.end > 0 {
		stray = m.Int64N(m.w.end)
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
				r.dueMs = m.nowMs + lockMs + 1
			default:
				*r, m.accepted = standing{phase: finished}, append(m.accepted, offset)
			}
		}
	}
}

// pass lets time go by. It runs tick only when the window has asked for it.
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

// post writes some of the dead letters that are due.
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
