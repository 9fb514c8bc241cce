// Package human reads sizes, durations and times as people type them, and writes them back so.
// What could mean two things, such as 1,500 or 01/02/2026, is refused.
package human

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	// A bare letter counts in 1024s, as it does for the JVM and for GNU's tools.
	sizeUnits = map[string]int64{
		"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
		"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
		"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40,
	}
	durationUnits = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day, "w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
	term = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?) ?(\pL+) ?`)
)

// ParseSize reads a number of bytes: 4096, 64KiB, 1.5 GB or 512m. The unit's case does not matter.
func ParseSize(text string) (int64, error) {
	if n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63); err == nil {
		return int64(n), nil
	}
	n, ok := sum(strings.ToLower(text), sizeUnits)
	if !ok {
		return 0, fmt.Errorf("%.40q is not a size such as 4096, 500MB or 1GiB", text)
	}
	return n, nil
}

// ParseDuration reads a length of time, never negative: 500ms, 1h30m, 1.5h, 7d or 2 weeks. A day is 24 hours.
func ParseDuration(text string) (time.Duration, error) {
	d, ok := sum(text, durationUnits)
	if !ok && text != "0" {
		return 0, fmt.Errorf("%.40q is not a duration such as 500ms, 30s, 1h30m or 7d", text)
	}
	return d, nil
}

// sum adds up numbers that each have a unit, exactly, and rounds the total down.
func sum[N ~int64](text string, units map[string]N) (_ N, ok bool) {
	total := new(big.Rat)
	for text = strings.TrimSpace(text); text != ""; ok = true {
		found := term.FindStringSubmatch(text)
		if found == nil || units[found[2]] == 0 {
			return 0, false
		}
		number, _ := new(big.Rat).SetString(found[1])
		total.Add(total, number.Mul(number, big.NewRat(int64(units[found[2]]), 1)))
		text = text[len(found[0]):]
	}
	whole := new(big.Int).Quo(total.Num(), total.Denom())
	return N(whole.Int64()), ok && whole.IsInt64()
}

// FormatSize writes bytes in the largest unit that they fill, to one decimal place: 1GiB, 1.5MiB, 100B.
func FormatSize(bytes int64) string {
	value, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + units[0]
}

// FormatDuration writes a duration that is not negative: 7d, 1h30m, 1s500ms.
func FormatDuration(d time.Duration) (text string) {
	if d == 0 {
		return "0s"
	}
	for _, name := range []string{"d", "h", "m", "s", "ms", "us", "ns"} {
		if unit := durationUnits[name]; d >= unit {
			text, d = text+strconv.FormatInt(int64(d/unit), 10)+name, d%unit
		}
	}
	return text
}
