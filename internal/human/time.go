package human

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseTime reads a moment:
//
//	2026-03-01 10:00    in now's zone. Seconds and their fraction may follow, the time may be left out, and T may stand for the space
//	2026-03-01T10:00Z   in the zone given: Z, UTC, +02:00 or +0200
//	-1h, 1h ago, now    counted back from now
//	1772359200000       Unix time, in 13 digits of milliseconds or 10 of seconds, with or without an @
func ParseTime(text string, now time.Time) (time.Time, error) {
	trimmed := strings.TrimSpace(text)
	if trimmed == "now" {
		return now, nil
	}
	if back := strings.TrimSuffix(strings.TrimPrefix(trimmed, "-"), " ago"); back != trimmed {
		if d, err := ParseDuration(back); err == nil {
			return now.Add(-d), nil
		}
	}
	digits := strings.TrimPrefix(trimmed, "@")
	switch n, err := strconv.ParseUint(digits, 10, 63); {
	case err == nil && len(digits) == 13:
		return time.UnixMilli(int64(n)), nil
	case err == nil && len(digits) == 10:
		return time.Unix(int64(n), 0), nil
	}
	spelling := strings.NewReplacer("UTC", "Z", "T", " ").Replace(strings.ToUpper(trimmed))
	for _, clock := range []string{"", " 15:04", " 15:04:05"} {
		for _, zone := range []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700"} {
			if at, err := time.ParseInLocation(time.DateOnly+clock+zone, spelling, now.Location()); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as -1h, 2026-03-01 10:00 or 2026-03-01T10:00:00Z", text)
}
