package broker

import (
	"errors"
	"time"

	"github.com/weir-mq/weir/internal/quota"
)

// quotaRecheck is how soon a connection that has to pause learns that its quota has changed.
const quotaRecheck = time.Second

// errThrottled says that the connection's next request has to wait.
var errThrottled = errors.New("the client is over its quota")

// quotas holds a connection to its client's rates. A request is served and then charged. If that leaves a debt,
// the reply says how long to pause, and nothing more is taken from the connection for that long.
type quotas struct {
	produce, consume metering
	mutedUntil       time.Time
}

// A metering is a meter, and the client id that it was found for.
type metering struct {
	found    bool
	clientID string
	meter    *quota.Meter // nil for no quota
}

// forget follows a change to the quotas or to the principal.
func (q *quotas) forget() { *q = quotas{} }

// meterOf returns the meter for a request, or nil. A connection that is new to a meter waits for its debt, or a
// client could get round its quota by connecting again.
func (s *session) meterOf(m *metering, key quota.Key, clientID []byte, now time.Time) (*quota.Meter, error) {
	if len(s.access.Quotas) == 0 {
		return nil, nil
	}
	if m.found && m.clientID == string(clientID) && (m.meter == nil || !m.meter.Retired()) {
		return m.meter, nil
	}
	m.found, m.clientID = true, string(clientID)
	if m.meter = s.broker.meters.Find(s.access.Quotas, key, s.user(), m.clientID, now); s.charge(m.meter, 0, now) > 0 {
		return nil, errThrottled
	}
	return m.meter, nil
}

// charge returns the throttle time for the reply. The meter may be nil.
func (s *session) charge(meter *quota.Meter, bytes int64, now time.Time) (throttleMs int32) {
	if meter == nil {
		return 0
	}
	pause := meter.Charge(bytes, now).Truncate(time.Millisecond) // the rest stays a debt
	s.quotas.mutedUntil = now.Add(pause)
	return int32(pause.Milliseconds())
}

func (s *session) muted(now time.Time) bool { return s.quotas.mutedUntil.After(now) }
