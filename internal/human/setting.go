package human

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// unitOf tells from a setting's name, as Kafka spells names, whether it counts time or bytes.
func unitOf(name string) (tick time.Duration, bytes bool) {
	words := strings.Split(name, ".")
	last := words[len(words)-1]
	return durationUnits[last], slices.Contains(words, "bytes") || last == "rate" || strings.HasSuffix(name, "buffer.size")
}

// ParseSetting turns a size or a duration into the number that the named setting takes: 7d for
// retention.ms is 604800000. Any other value is returned as it is, for a broker to judge.
func ParseSetting(name, value string) (string, error) {
	tick, bytes := unitOf(name)
	switch {
	case !term.MatchString(strings.TrimSpace(value)):
	case tick > 0:
		d, err := ParseDuration(value)
		if err == nil && d%tick != 0 {
			err = fmt.Errorf("%q is not a multiple of %s", value, FormatDuration(tick))
		}
		return strconv.FormatInt(int64(d/tick), 10), err
	case bytes:
		n, err := ParseSize(value)
		return strconv.FormatInt(n, 10), err
	}
	return value, nil
}

// FormatSetting returns a setting's value, and after it the size or duration where that is easier to read.
func FormatSetting(name, value string) string {
	tick, bytes := unitOf(name)
	switch n, err := strconv.ParseInt(value, 10, 64); {
	case err != nil, n < 1024, n == math.MaxInt64:
	case tick > 0 && n < math.MaxInt64/int64(tick):
		return value + " (" + FormatDuration(time.Duration(n)*tick) + ")"
	case bytes:
		return value + " (" + FormatSize(n) + ")"
	}
	return value
}
