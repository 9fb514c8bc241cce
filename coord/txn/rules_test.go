package txn

import (
	"errors"
	"math"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"
)

// A model runs rules as a shard does, through the stored format, with markers that take no time.
type model struct {
	t interface{ Fatalf(string, ...any) }
	Transaction
	nowMs, lastID int64
}

func (m *model) run(rule func(*draft) error) error {
	for spareID := int64(noID); ; {
		d := draft{Transaction: m.Transaction, nowMs: m.nowMs, spareID: spareID}
		err := rule(&d)
		if errors.Is(err, errNeedsID) {
			m.lastID++
			spareID = m.lastID
			continue
		}
		if spareID = noID; d.changed {
			m.store(&d)
		}
		if d.decided() {
			d.complete()
			m.store(&d)
		}
		if !errors.Is(err, kerr.ConcurrentTransactions) {
			return err
		}
	}
}

func (m *model) store(d *draft) {
	stored, err := decode(d.encode())
	if err != nil || !reflect.DeepEqual(stored, d.Transaction) {
		m.t.Fatalf("%+v was read back as %+v, %v", d.Transaction, stored, err)
	}
	m.Transaction = stored
}

// atEpoch returns a model whose producer 1 has the given epoch.
func atEpoch(t interface{ Fatalf(string, ...any) }, epoch int16) *model {
	m := &model{t: t, Transaction: unknownID, lastID: 1}
	m.Producer, m.TimeoutMs = Producer{1, epoch}, 10
	return m
}

var somewhere = []Partition{{"t", 0}}

func timesOut(d *draft) error { return d.timeOut(d.StartMs) }

func TestTimeoutSparesALaterTransaction(t *testing.T) {
	m := atEpoch(t, 0)
	m.nowMs = 20
	err := errors.Join(
		m.run(func(d *draft) error { return d.add(d.Producer, somewhere, KeepsEpoch) }),
		m.run(func(d *draft) error { return d.timeOut(10) }),
	)
	if err != nil || !m.open() {
		t.Errorf("got %+v and %v", m.Transaction, err)
	}
}

func TestTheLastEpochLeadsToANewProducerID(t *testing.T) {
	old := Producer{1, finalEpoch}
	recovers := func(d *draft) error { return d.initialise(old, 10) }
	for name, c := range map[string]struct {
		open bool
		rule func(*draft) error
		// repeatable rules have the same outcome when they are run again.
		repeatable bool
		want       Producer
	}{
		"new instance":               {false, func(d *draft) error { return d.initialise(NoProducer, 10) }, false, Producer{2, 0}},
		"new instance that aborts":   {true, func(d *draft) error { return d.initialise(NoProducer, 10) }, false, Producer{2, 1}},
		"recovery":                   {false, recovers, true, Producer{2, 0}},
		"recovery that aborts":       {true, recovers, false, Producer{2, 0}},
		"commit":                     {true, func(d *draft) error { return d.end(old, true, RaisesEpoch) }, true, Producer{2, 0}},
		"abort of nothing":           {false, func(d *draft) error { return d.end(old, false, RaisesEpoch) }, true, Producer{2, 0}},
		"commit that keeps an epoch": {true, func(d *draft) error { return d.end(old, true, KeepsEpoch) }, true, old},
		"timeout":                    {true, timesOut, true, Producer{2, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			m := atEpoch(t, finalEpoch)
			if c.open {
				if err := m.run(func(d *draft) error { return d.add(old, somewhere, KeepsEpoch) }); err != nil {
					t.Fatal(err)
				}
			}
			runs := 1
			if c.repeatable {
				runs = 2
			}
			for range runs {
				if err := m.run(c.rule); err != nil || m.Producer != c.want || m.open() {
					t.Fatalf("got %+v and %v, want %+v", m.Transaction, err, c.want)
				}
			}
		})
	}
}

func TestOnlyTheCurrentProducerChangesATransaction(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := atEpoch(t, rapid.SampledFrom([]int16{0, finalEpoch - 2}).Draw(t, "epoch"))
		producers := []Producer{m.Producer}
		for range 40 {
			before := m.Transaction
			p := producers[max(0, len(producers)-rapid.IntRange(1, 3).Draw(t, "age"))]
			protocol := rapid.SampledFrom([]Protocol{KeepsEpoch, RaisesEpoch}).Draw(t, "protocol")
			rules := []func(*draft) error{
				func(d *draft) error { return d.add(p, somewhere, protocol) },
				func(d *draft) error { return d.end(p, true, protocol) },
				func(d *draft) error { return d.end(p, false, protocol) },
				// Those from here on may fence.
				func(d *draft) error { return d.initialise(p, 10) },
				func(d *draft) error { return d.initialise(NoProducer, 10) },
				timesOut,
			}
			choice := rapid.IntRange(0, len(rules)-1).Draw(t, "rule")
			m.nowMs += 4
			err := m.run(rules[choice])
			switch {
			case choice < 3 && (p != before.Producer || err != nil) && !reflect.DeepEqual(before, m.Transaction):
				t.Fatalf("%+v got %v, and changed %+v to %+v", p, err, before, m.Transaction)
			case m.Epoch < 0, m.Epoch == math.MaxInt16, m.ID < before.ID, m.ID == before.ID && m.Epoch < before.Epoch:
				t.Fatalf("%+v follows %+v", m.Producer, before.Producer)
			case m.open() != (len(m.Partitions) > 0), m.open() && m.Producer != before.Producer:
				t.Fatalf("%+v follows %+v", m.Transaction, before)
			case m.Producer != before.Producer:
				producers = append(producers, m.Producer)
			}
		}
	})
}
