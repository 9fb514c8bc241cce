package human

import (
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func check[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range bad {
		if got, err := parse(text); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%q gives %v, %v; want an error that quotes it", text, got, err)
		}
	}
}

func TestSizes(t *testing.T) {
	check(t, ParseSize, map[string]int64{
		"0": 0, " 010 ": 10, "9223372036854775807": math.MaxInt64, "100B": 100, "1GiB": 1 << 30, "1 gib": 1 << 30, "1Gi": 1 << 30,
		"512m": 512 << 20, "1.5GB": 1_500_000_000, "8.2MB": 8_200_000, "1.1KiB": 1126, "010k": 10240,
	}, "", "-1", "1.500", "1,5GiB", "1,000", "1e3", "GiB", "1GiBs", "1h", "9223372036854775808", "8388608TiB")
}

func TestDurations(t *testing.T) {
	check(t, ParseDuration, map[string]time.Duration{
		"0": 0, "500ms": 500 * time.Millisecond, "1h30m": 90 * time.Minute, "1h 30min": 90 * time.Minute, "1.5h": 90 * time.Minute,
		"7d": 168 * time.Hour, "2 weeks": 336 * time.Hour,
	}, "", "30", "-1h", "1M", "1y", "1h30", "1,5h", "d", "106752d")
}

func TestDurationsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Min(0).Draw(t, "duration"))
		if got, err := ParseDuration(FormatDuration(want)); got != want || err != nil {
			t.Fatalf("%s gives %v, %v", FormatDuration(want), got, err)
		}
	})
}

func TestTimes(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.FixedZone("", 2*60*60))
	check(t, func(text string) (string, error) {
		at, err := ParseTime(text, now)
		return at.UTC().Format("02 15:04:05.999"), err
	}, map[string]string{
		"now": "01 10:00:00", "-1h": "01 09:00:00", "2 days ago": "27 10:00:00",
		"2026-03-02": "01 22:00:00", "2026-03-01 10:00": "01 08:00:00", "2026-03-01T10:00:05.25": "01 08:00:05.25",
		"2026-03-01T10:00:00Z": "01 10:00:00", "2026-03-01t10:00z": "01 10:00:00", "2026-03-01 10:00 UTC": "01 10:00:00",
		"2026-03-01 10:00:00 -0500": "01 15:00:00", "2026-03-01T10:00+01:00": "01 09:00:00",
		"1772359200123": "01 10:00:00.123", "@1772359200": "01 10:00:00",
	}, "", "1h", "-5", "10:00", "01/02/2026", "2026-02-30", "2026-03-01 25:00", "2026-03-01 10:00 CST", "20260301", "177235920012")
}

func TestSettings(t *testing.T) {
	check(t, func(value string) (string, error) { return ParseSetting("retention.ms", value) },
		map[string]string{"7d": "604800000", "-1": "-1", "1000": "1000", "never": "never"}, "1GiB", "1us")
	check(t, func(value string) (string, error) { return ParseSetting("log.retention.hours", value) }, map[string]string{"7d": "168"}, "90m")
	check(t, func(value string) (string, error) { return ParseSetting("segment.bytes", value) }, map[string]string{"1m": "1048576"}, "7d")
	check(t, func(value string) (string, error) { return ParseSetting("broker.rack", value) }, map[string]string{"1d": "1d"})
	for _, c := range [][3]string{
		{"retention.ms", "5400000", " (1h30m)"}, {"segment.bytes", "1610612736", " (1.5GiB)"}, {"segment.bytes", "1024", " (1KiB)"},
		{"retention.ms", "-1", ""}, {"flush.ms", "9223372036854775806", ""}, {"flush.messages", "5000", ""},
	} {
		if got := FormatSetting(c[0], c[1]); got != c[1]+c[2] {
			t.Errorf("%s=%s is shown as %s", c[0], c[1], got)
		}
	}
}
