package record

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func admit(data []byte, rules *Rules) (Batch, error) {
	return new(Checker).Admit(data, rules, now, nil)
}

// checkAdmission runs Admit on a copy of data and holds it to its contract either way.
func checkAdmission(t *testing.T, data []byte, rules *Rules) (code *kerr.Error) {
	t.Helper()
	given := slices.Clone(data)
	b, err := admit(given, rules)
	if err != nil {
		var refusal *Error
		if !errors.As(err, &refusal) || !errors.Is(err, refusal.Code) || !bytes.Equal(given, data) {
			t.Fatalf("%v is no refusal, or the data changed", err)
		}
		return refusal.Code
	}
	if err := errors.Join(b.CheckHeader(), b.CheckCRC()); err != nil {
		t.Fatal(err)
	}
	records, latest := collect(t, b), int64(-1)
	for i, r := range records {
		if r.Offset != int64(i) {
			t.Fatalf("record %d has offset %d", i, r.Offset)
		}
		latest = max(latest, r.Timestamp)
	}
	if len(records) != int(b.Count()) || latest != b.MaxTimestamp() || b.IsLogAppendTime() != rules.LogAppendTime || b.attributes() >= controlBit {
		t.Fatalf("header %x over %d records up to time %d", b[:HeaderSize], len(records), latest)
	}
	return nil
}

func TestVerdicts(t *testing.T) {
	for _, v := range verdicts(now) {
		t.Run(v.name, func(t *testing.T) {
			rules := defaultRules()
			if v.rules != nil {
				v.rules(rules)
			}
			if got := checkAdmission(t, v.data, rules); got != v.want {
				t.Errorf("got %v, want %v (Kafka answers %v)", got, v.want, v.kafka)
			}
		})
	}
}

func TestMendsInPlace(t *testing.T) {
	for _, codec := range codecs {
		want := Build(BuildOptions{Codec: codec}, sample(now)...)
		data := edit(want, func(b Batch) { b.putInt64(maxTimestampAt, -1) })
		if got, err := admit(data, defaultRules()); err != nil || &got[0] != &data[0] || !bytes.Equal(got, want) {
			t.Errorf("%s: maximum timestamp not mended in place: %v", codec, err)
		}

		rules := defaultRules()
		rules.LogAppendTime = true
		got, err := new(Checker).Admit(data, rules, now+9, nil)
		if err != nil || &got[0] != &data[0] || got.CheckCRC() != nil {
			t.Fatalf("%s: not stamped in place: %v", codec, err)
		}
		for _, r := range collect(t, got) {
			if r.Timestamp != now+9 {
				t.Errorf("%s: record has time %d", codec, r.Timestamp)
			}
		}
	}
}

func TestReencodingKeepsRecordsAndProducer(t *testing.T) {
	opts := BuildOptions{Producer: &Producer{ID: 3, Epoch: 4, Sequence: 5}, Transactional: true}
	like := Build(opts, sample(now)...)
	var misnumbered []byte
	for _, r := range sample(now) {
		misnumbered = appendRecord(misnumbered, r, r.Timestamp-like.FirstTimestamp(), -1000)
	}
	for _, from := range codecs {
		for _, to := range codecs {
			for _, plain := range [][]byte{like[HeaderSize:], misnumbered} {
				rules := defaultRules()
				rules.Recompress, rules.Codec, opts.Codec = true, to, to
				got, err := admit(withPayload(like, from, compressed(from, plain)), rules)
				if err != nil || !bytes.Equal(got, Build(opts, sample(now)...)) {
					t.Errorf("%s to %s: the batch differs, error %v", from, to, err)
				}
			}
		}
	}
}

func TestTimeRange(t *testing.T) {
	for _, c := range []struct {
		before, after, timestamp int64
		ok                       bool
	}{
		{10, 20, now - 10, true}, {10, 20, now - 11, false}, {10, 20, now + 20, true}, {10, 20, now + 21, false},
		{0, 0, now, true}, {0, 0, -1, true}, {10, 20, math.MinInt64, false},
		{math.MaxInt64, 0, math.MinInt64, true}, {0, math.MaxInt64, math.MaxInt64, true}, {0, math.MaxInt64 - 1, now + 1, true},
	} {
		rules := defaultRules()
		rules.MaxBeforeMs, rules.MaxAfterMs = c.before, c.after
		if code := checkAdmission(t, Build(BuildOptions{}, Record{Timestamp: c.timestamp}), rules); (code == nil) != c.ok {
			t.Errorf("%+v: got %v", c, code)
		}
	}
}

func TestRecordErrors(t *testing.T) {
	records := slices.Repeat([]Record{{Timestamp: now, Key: []byte("k")}, {Timestamp: now}}, 2*MaxRecordErrors)
	records = append(records, Record{Timestamp: 2 * now, Key: []byte("k")})
	rules := defaultRules()
	rules.RequireKeys = true
	_, err := admit(Build(BuildOptions{Codec: LZ4}, records...), rules)
	var e *Error
	if !errors.As(err, &e) || e.Code != kerr.InvalidTimestamp || len(e.Records) != MaxRecordErrors {
		t.Fatalf("got %#v", err)
	}
	for i, bad := range e.Records {
		if bad.Index != int32(2*i+1) || bad.Message == "" {
			t.Errorf("error %d is %+v", i, bad)
		}
	}
}

func TestBudget(t *testing.T) {
	plainBytes := len(Build(BuildOptions{}, sample(now)...)) - HeaderSize
	for _, codec := range codecs {
		for _, recompress := range []bool{false, true} {
			rules := defaultRules()
			rules.LogAppendTime, rules.Recompress, rules.Codec = true, recompress, (codec+1)%Zstd
			want := Build(BuildOptions{Codec: codec}, sample(now)...)
			cost := 0
			if codec != None {
				cost += len(want) - HeaderSize + plainBytes
			}
			if recompress {
				cost += plainBytes
			}
			data := slices.Clone(want)
			for short := range cost {
				budget := short
				if _, err := new(Checker).Admit(data, rules, now, &budget); !errors.Is(err, ErrBudget) || budget < 0 || !bytes.Equal(data, want) {
					t.Fatalf("%s: %d of %d bytes left %d and gave %v", codec, short, cost, budget, err)
				}
			}
			if _, err := new(Checker).Admit(data, rules, now, &cost); err != nil || cost != 0 {
				t.Errorf("%s: the exact budget left %d and gave %v", codec, cost, err)
			}
		}
	}
}

// FuzzAdmit also tries each input under a true length and CRC, to get past the envelope.
func FuzzAdmit(f *testing.F) {
	for _, v := range verdicts(now) {
		if len(v.data) < 1<<10 {
			f.Add(v.data, uint8(len(v.name)))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, choice uint8) {
		rules := defaultRules()
		rules.RequireKeys, rules.LogAppendTime, rules.Recompress = choice&1 != 0, choice&2 != 0, choice&4 != 0
		rules.Codec = codecs[int(choice>>3)%len(codecs)]
		_ = checkAdmission(t, data, rules)
		if len(data) >= HeaderSize {
			_ = checkAdmission(t, edit(data, func(Batch) {}), rules)
		}
	})
}

func TestAdmitDoesNotAllocate(t *testing.T) {
	for _, codec := range codecs {
		data, rules := typicalBatch(codec, recordsIn16KiB), defaultRules()
		// The race detector makes pools drop items at random, so the best run counts.
		fewest := 1.0
		for range 50 {
			fewest = min(fewest, testing.AllocsPerRun(1, func() {
				budget := 1 << 20
				if _, err := new(Checker).Admit(data, rules, now, &budget); err != nil {
					t.Fatal(err)
				}
			}))
		}
		if fewest > 0 {
			t.Errorf("%s allocates on every call", codec)
		}
	}
}
