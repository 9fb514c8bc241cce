package quota

import (
	"math"
	"strconv"
	"testing"
	"time"
)

func TestRatesGoByKafkasPrecedence(t *testing.T) {
	const user, client Name = "=u", "=c"
	order := []struct{ set, sharers Entity }{
		{Entity{user, client}, Entity{user, client}}, {Entity{user, Default}, Entity{user, client}}, {Entity{user, ""}, Entity{user, ""}},
		{Entity{Default, client}, Entity{user, client}}, {Entity{Default, Default}, Entity{user, client}}, {Entity{Default, ""}, Entity{user, ""}},
		{Entity{"", client}, Entity{"", client}}, {Entity{"", Default}, Entity{"", client}},
	}
	table := Table{{User: NameOf(new("default"))}: {Produce: 99}}
	for i, o := range order {
		table[o.set] = map[Key]float64{Produce: float64(i + 1)}
	}
	for i, o := range order {
		if rate, sharers := table.find(Produce, "u", "c"); rate != float64(i+1) || sharers != o.sharers {
			t.Errorf("with %v first, %v share %v", o.set, sharers, rate)
		}
		table[o.set] = map[Key]float64{Consume: 1}
	}
	if m := new(Meters).Find(table, Produce, "u", "c", time.Now()); m != nil {
		t.Errorf("a client with no quota is held to %v", m.Rate)
	}
}

func TestMeterSavesUpOneBurstAndRemembersDebt(t *testing.T) {
	began := time.Now()
	m := new(Meters).Find(Table{{User: Default}: {Produce: 1024}}, Produce, "u", "c", began)
	for _, c := range []struct {
		at    time.Duration
		bytes int64
		want  time.Duration
	}{
		{0, 1024, 0}, {0, 2048, 2 * time.Second}, {time.Second, 0, time.Second}, {time.Second, 1024, 2 * time.Second},
		{time.Minute, 2048, time.Second}, {time.Minute, 1 << 62, maxDebt},
	} {
		if got := m.Charge(c.bytes, began.Add(c.at)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestWhoSharesAMeter(t *testing.T) {
	var all Meters
	table, now := Table{{User: Default}: {Produce: 1, Consume: 1}}, time.Now()
	m := all.Find(table, Produce, "u", "c", now)
	if all.Find(table, Produce, "u", "other", now) != m || all.Find(table, Produce, "other", "c", now) == m || all.Find(table, Consume, "u", "c", now) == m {
		t.Error("a user's quota is not shared by just its own clients")
	}
	idle := all.Find(table, Produce, "idle", "c", now)
	m.Charge(1000, now)
	if all.Find(table, Produce, "u", "c", now.Add(time.Minute)) != m || m.Retired() || !idle.Retired() || len(all.byHash) != 1 {
		t.Errorf("%d meters are kept, want only the one in debt", len(all.byHash))
	}
}

func TestMadeUpClientIDsAreBounded(t *testing.T) {
	var all Meters
	table, now := Table{{ClientID: Default}: {Produce: 1}}, time.Now()
	for i := range maxMeters + 10 {
		if all.Find(table, Produce, "u", strconv.Itoa(i), now) == nil {
			t.Fatalf("client %d has no meter", i)
		}
	}
	if len(all.byHash) != maxMeters+1 {
		t.Errorf("%d meters", len(all.byHash))
	}
}

func TestAReplyIsTrimmedToABurst(t *testing.T) {
	const asked = 1 << 20
	for rate, want := range map[float64]int64{1: 1, 5000: 5000, asked + 1: asked, math.MaxInt64: asked} {
		if got := (&Meter{Rate: rate}).Trim(asked); got != want {
			t.Errorf("at the rate %v a reply may have %d bytes, want %d", rate, got, want)
		}
	}
	if got := (*Meter)(nil).Trim(asked); got != asked {
		t.Errorf("with no quota a reply may have %d bytes, want %d", got, asked)
	}
}
