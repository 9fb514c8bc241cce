package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A rule is a setting's type and range.
type rule struct {
	kind   kmsg.ConfigType
	allows string // the range in words, to follow "must be"
	// check returns a trimmed value in its canonical spelling, or why it is refused.
	check func(string) (string, error)
}

// newRule makes a rule whose every refusal quotes its range.
func newRule(kind kmsg.ConfigType, allows string, parse func(string) (string, bool)) rule {
	return rule{kind, allows, func(value string) (string, error) {
		canonical, ok := parse(value)
		if !ok {
			return "", errors.New("must be " + allows)
		}
		return canonical, nil
	}}
}

// refusing narrows a rule by one canonical value, for the reason given.
func (r rule) refusing(refused, reason string) rule {
	return rule{r.kind, r.allows + ", but not " + cmp.Or(refused, "empty"), func(value string) (string, error) {
		canonical, err := r.check(value)
		if err == nil && canonical == refused {
			return "", errors.New(reason)
		}
		return canonical, err
	}}
}

// advising adds what to do to a rule's refusals.
func (r rule) advising(advice string) rule {
	return rule{r.kind, r.allows, func(value string) (string, error) {
		canonical, err := r.check(value)
		if err != nil {
			err = fmt.Errorf("%w: %s", err, advice)
		}
		return canonical, err
	}}
}

func whole(kind kmsg.ConfigType, low, high int64) rule {
	allows := "a whole number"
	if low > math.MinInt64 {
		allows += fmt.Sprintf(" from %d", low)
	}
	if high < math.MaxInt64 {
		allows += fmt.Sprintf(" to %d", high)
	}
	return newRule(kind, allows, func(value string) (string, bool) {
		n, err := strconv.ParseInt(value, 10, 64)
		return strconv.FormatInt(n, 10), err == nil && low <= n && n <= high
	})
}

func intBetween(low, high int64) rule { return whole(kmsg.ConfigTypeInt, low, high) }
func intFrom(low int64) rule          { return intBetween(low, math.MaxInt32) }
func longFrom(low int64) rule         { return whole(kmsg.ConfigTypeLong, low, math.MaxInt64) }

func oneOf(choices ...string) rule {
	return newRule(kmsg.ConfigTypeString, "one of "+strings.Join(choices, ", "), func(value string) (string, bool) {
		return value, slices.Contains(choices, value)
	})
}

// listOf allows a list, empty too, whose every item matches the pattern.
func listOf(allows, pattern string) rule {
	item := regexp.MustCompile("^(" + pattern + ")$")
	return newRule(kmsg.ConfigTypeList, allows, func(value string) (string, bool) {
		items := SplitList(value)
		return strings.Join(items, ","), !slices.ContainsFunc(items, func(s string) bool { return !item.MatchString(s) })
	})
}

// SplitList returns the items of a value of type LIST.
func SplitList(value string) []string {
	if strings.TrimSpace(value) == "" {
		return nil
	}
	items := strings.Split(value, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

var (
	text = newRule(kmsg.ConfigTypeString, "any text", func(value string) (string, bool) { return value, true })

	boolean = newRule(kmsg.ConfigTypeBoolean, "true or false", func(value string) (string, bool) {
		value = strings.ToLower(value)
		return value, value == "true" || value == "false"
	})

	ratio = newRule(kmsg.ConfigTypeDouble, "a number from 0 to 1", func(value string) (string, bool) {
		f, err := strconv.ParseFloat(value, 64)
		return value, err == nil && 0 <= f && f <= 1
	})

	oneFolder = newRule(kmsg.ConfigTypeString, "one folder, with no comma in its path", func(value string) (string, bool) {
		return value, value != "" && !strings.Contains(value, ",")
	}).advising("join several disks with RAID or LVM, or run a broker on each")

	replicaList = listOf("* or a list of PARTITION:BROKER", `\*|\d+:\d+|`)
)
