package config

import (
	"strings"
	"testing"
	"time"
)

func TestAGroupsOwnValuesBeatTheBrokersWithinItsBounds(t *testing.T) {
	b := mustParse(t, Values{"group.share.delivery.count.limit": "7", "group.share.max.record.lock.duration.ms": "20000", "group.consumer.session.timeout.ms": "100"})
	got := b.Group(Values{"errors.deadletterqueue.topic.name.prefix": "dead-"}, Values{
		"share.record.lock.duration.ms": "50000", "share.session.timeout.ms": " 50000", "share.isolation.level": "read_committed",
		"share.auto.offset.reset": "by_duration:P1DT2H3M4.5S", "errors.deadletterqueue.topic.name": "dead-jobs", "of.a.later.release": "x",
	})
	want := Group{
		Consumer: Membership{SessionTimeout: 100 * time.Millisecond, HeartbeatInterval: 5 * time.Second},
		Share:    Membership{SessionTimeout: 50 * time.Second, HeartbeatInterval: 5 * time.Second},
		Delivery: Delivery{
			LockDuration: 20 * time.Second, CountLimit: 7, MaxRecordLocks: 2000, ReadCommitted: true, Renew: true, RetryBackoffMax: 10 * time.Minute,
			Reset:       OffsetReset{ByAge: true, Age: 26*time.Hour + 3*time.Minute + 4500*time.Millisecond},
			DeadLetters: DeadLetters{Topic: "dead-jobs", Prefix: "dead-"},
		},
	}
	wantEqual(t, *got, want)
}

func TestValidateGroup(t *testing.T) {
	b := mustParse(t, Values{"group.share.min.session.timeout.ms": "1"})
	for setting, want := range map[string]string{
		"share.delivery.count.limit=+02":                     "",
		"share.auto.offset.reset=by_duration:P999999999D":    "",
		"share.delivery.count.limit=11":                      "from 2 to 10, which are the broker's group.share.min.delivery.count.limit and",
		"share.session.timeout.ms=5000":                      "must be over share.heartbeat.interval.ms (5000)",
		"share.auto.offset.reset=by_duration:":               "ISO 8601",
		"share.auto.offset.reset=by_duration:PT":             "ISO 8601",
		"share.auto.offset.reset=by_duration:-PT1H":          "ISO 8601",
		"share.auto.offset.reset=PT1H":                       "ISO 8601",
		"errors.deadletterqueue.topic.name=__consumer_offse": "does not start with __",
		"errors.deadletterqueue.topic.name=a b":              "a topic's name",
		"errors.deadletterqueue.topic.name=..":               "a topic's name",
		"errors.deadletterqueue.topic.name=":                 "",
		"group.share.retry.backoff.ms=1":                     "a group's name for it is share.retry.backoff.ms",
		"share.retry.backof.ms=1":                            "the nearest is share.retry.backoff.ms",
	} {
		name, value, _ := strings.Cut(setting, "=")
		if err := b.ValidateGroup(Values{name: value}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for _, c := range []struct {
		first, limit time.Duration
		delivery     int
		want         time.Duration
	}{{0, 100, 5, 0}, {10, 100, 1, 10}, {10, 100, 4, 80}, {10, 100, 5, 100}, {10, 100, 1000, 100}, {10, 5, 3, 10}} {
		if got := (&Delivery{RetryBackoff: c.first, RetryBackoffMax: c.limit}).Backoff(c.delivery); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
