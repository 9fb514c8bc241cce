package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Group holds the settings in force for one group. It is never changed once returned.
type Group struct {
	Consumer, Share Membership // by the protocol that the group speaks
	Delivery        Delivery   // of a share group
}

// Membership is the pace of a group whose assignment the coordinator computes.
type Membership struct {
	SessionTimeout, HeartbeatInterval, AssignmentInterval time.Duration
}

// Delivery says how a share group's records are handed out, retried and given up.
type Delivery struct {
	LockDuration   time.Duration
	CountLimit     int // the most deliveries of one record
	MaxRecordLocks int // in flight in one partition
	Reset          OffsetReset
	ReadCommitted  bool
	Renew          bool // members may renew their locks

	RetryBackoff, RetryBackoffMax time.Duration // see Backoff

	DeadLetters DeadLetters
}

// DeadLetterTopicSetting is the name of the group's setting that gives DeadLetters.Topic.
const DeadLetterTopicSetting = "errors.deadletterqueue.topic.name"

// DeadLetters says where a share group's rejected and exhausted records go.
type DeadLetters struct {
	Topic      string // empty: nowhere
	CopyRecord bool   // with the key and value, and not only the headers that name the record

	// The broker's, for all groups.
	AutoCreate bool
	Prefix     string // which Topic must have
}

// An OffsetReset says where a share group starts in a partition. The zero value is at its end.
type OffsetReset struct {
	Earliest bool
	ByAge    bool // at the first record that is no older than Age
	Age      time.Duration
}

// Backoff returns how long a record waits after its given delivery, counted from 1, has failed.
func (d *Delivery) Backoff(delivery int) time.Duration {
	wait := d.RetryBackoff
	for ; delivery > 1 && wait > 0 && wait < d.RetryBackoffMax; delivery-- {
		wait *= 2
	}
	return min(wait, max(d.RetryBackoffMax, d.RetryBackoff))
}

// Group returns the settings in force for a group: its own values, kept within this broker's bounds,
// then the broker's. Either argument may be nil. It takes some microseconds, so keep the result.
func (b *Broker) Group(dynamicBroker, group Values) *Group {
	g := new(Group)
	from := layers{own: b.bound(group), broker: dynamicBroker, static: b.static}
	for _, s := range perGroupTable {
		if s.group != nil {
			assign(s.group(g), from.value(s))
		}
	}
	return g
}

// bound returns a group's values, with the nearest allowed number for each that is out of bounds.
// The bounds may have been wider when it was set.
func (b *Broker) bound(group Values) Values {
	bounded := Values{}
	for name, value := range group {
		k, known := groupKeys[name]
		if !known {
			continue
		}
		bounded[name], _ = k.canonical(value) // it has been validated
		if low, high, ok := b.bounds(k.setting); ok {
			var n int64
			assign(&n, bounded[name])
			bounded[name] = strconv.FormatInt(max(low, min(n, high)), 10)
		}
	}
	return bounded
}

func (b *Broker) bounds(s *setting) (low, high int64, ok bool) {
	if s.low == nil {
		return 0, 0, false
	}
	assign(&low, layers{static: b.static}.value(s.low))
	assign(&high, layers{static: b.static}.value(s.high))
	return low, high, true
}

// ValidateGroup checks the values that a client wants a group to have.
func (b *Broker) ValidateGroup(values Values) error {
	if err := groupKeys.validate(values); err != nil {
		return err
	}
	bounded := b.bound(values)
	for _, name := range sortedNames(values) {
		k := groupKeys[name]
		if value, _ := k.canonical(values[name]); value != bounded[name] {
			low, high, _ := b.bounds(k.setting)
			return fmt.Errorf("invalid value %s for %s: must be from %d to %d, which are the broker's %s and %s",
				value, name, low, high, k.setting.low.name, k.setting.high.name)
		}
	}
	g := b.Group(nil, values)
	for protocol, m := range map[string]Membership{"consumer": g.Consumer, "share": g.Share} {
		session, heartbeat := protocol+".session.timeout.ms", protocol+".heartbeat.interval.ms"
		if values[session]+values[heartbeat] != "" && m.SessionTimeout <= m.HeartbeatInterval {
			return fmt.Errorf("%s (%d) must be over %s (%d)", session, m.SessionTimeout.Milliseconds(), heartbeat, m.HeartbeatInterval.Milliseconds())
		}
	}
	return nil
}

// DescribeGroup describes, in the order of their names, all settings of a group that has the given
// values of its own.
func (b *Broker) DescribeGroup(dynamic Dynamic, group Values) []Description {
	return layers{own: b.bound(group), broker: dynamic.Broker, cluster: dynamic.Cluster, static: b.static}.describe(groupKeys)
}

// isoDuration is the form that Java's Duration reads, without signs.
var isoDuration = regexp.MustCompile(`(?i)^P(?:(\d{1,9})D)?(?:T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9}(?:\.\d{0,9})?)S)?)?$`)

func parseOffsetReset(value string) (OffsetReset, bool) {
	iso, byAge := strings.CutPrefix(value, "by_duration:")
	parts := isoDuration.FindStringSubmatch(iso)
	if !byAge || parts == nil || strings.ContainsAny(iso[len(iso)-1:], "PpTt") {
		return OffsetReset{Earliest: value == "earliest"}, value == "earliest" || value == "latest"
	}
	var age float64
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		n, _ := strconv.ParseFloat(parts[i+1], 64) // an absent part is 0
		age += n * float64(unit)
	}
	return OffsetReset{ByAge: true, Age: time.Duration(min(age, math.MaxInt64/2))}, true
}

var offsetReset = newRule(kmsg.ConfigTypeString, "latest, earliest, or by_duration: and an ISO 8601 duration such as PT1H", func(value string) (string, bool) {
	_, ok := parseOffsetReset(value)
	return value, ok
})

var deadLetterTopic = newRule(kmsg.ConfigTypeString, "empty, or a topic's name that does not start with __", func(value string) (string, bool) {
	return value, value == "" || ValidateTopicName(value) == nil && !strings.HasPrefix(value, "__")
})
