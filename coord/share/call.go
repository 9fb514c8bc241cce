package share

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/refusal"
)

const (
	// storePatience is how long a request waits for the store.
	storePatience = 5 * time.Second
	// maxMemberBytes is Kafka's bound on a member's id.
	maxMemberBytes = 36
	// redriver is the member that sends a [RedriveRequest].
	redriver = "weir-redrive"
)

var errStoreSlow = refusal.New(kerr.CoordinatorNotAvailable, "the group's state cannot be stored in time")

// A Call is a request from its arrival to its reply. It first carries out the acknowledgements, then looks for
// records until it has some or its time is up, and then waits for the store. Where records are there to be
// had, one write covers the old ones' verdicts and the new ones' delivery. It holds no goroutine.
type Call struct {
	service *Service
	client  *Client
	req     Request
	session *session
	entered bool
	reply   Reply
	results map[Partition]*Result
	// patience is when it stops waiting for the store.
	patience time.Time

	gathered bool
	gathering
}

// NewCall does nothing yet. A client has one call at a time.
func (s *Service) NewCall(client *Client, req Request, now time.Time) *Call {
	return &Call{service: s, client: client, req: req, results: map[Partition]*Result{}, patience: now.Add(storePatience)}
}

// Continue returns the reply, or else the time by which it is to be called again if the client is not woken.
// The only error is engine.ErrWouldBlock.
func (c *Call) Continue(t Turn) (_ *Reply, wakeBy time.Time, _ error) {
	if c.session == nil {
		if c.reply.Err = c.findSession(); c.reply.Err != nil {
			return &c.reply, wakeBy, nil
		}
	}
	se := c.session
	if t.MayBlock {
		se.mu.Lock()
	} else if !se.mu.TryLock() {
		return nil, wakeBy, engine.ErrWouldBlock
	}
	defer se.mu.Unlock()
	if !c.entered {
		if c.entered, c.reply.Err = true, c.enter(t.Now); c.reply.Err != nil {
			return &c.reply, wakeBy, nil
		}
	}

	if !c.acknowledge(t) {
		wakeBy = c.patience
	} else if !c.gathered {
		var err error
		if wakeBy, err = c.gather(t); err != nil {
			return nil, wakeBy, err
		}
		if c.gathered = wakeBy.IsZero(); c.gathered {
			c.patience = t.Now.Add(storePatience)
		}
	}
	se.save()
	if wakeBy.IsZero() && !c.stored(t.Now) {
		wakeBy = c.patience
	}
	if !wakeBy.IsZero() {
		return nil, wakeBy, nil
	}
	c.finish(t.Now, !t.HungUp)
	return &c.reply, wakeBy, nil
}

func (c *Call) redrives() bool {
	return !c.req.Fetch && c.req.Epoch == openingEpoch && c.req.Member == redriver
}

func (c *Call) findSession() (err error) {
	req := &c.req
	key, opener := sessionKey{req.Group, req.Member}, c.client
	switch {
	case req.Group == "" || len(req.Group) > math.MaxInt16:
		return refusal.New(kerr.InvalidRequest, "the group's id is empty or too long")
	case req.Member == "" || len(req.Member) > maxMemberBytes:
		return refusal.New(kerr.InvalidRequest, "a member's id must have 1 to %d bytes", maxMemberBytes)
	case c.redrives(): // it has a session of its own, which no request can name
		key.member = strconv.FormatUint(c.service.tickets.Add(1), 10) + string(make([]byte, maxMemberBytes))
	case req.Epoch != openingEpoch:
		opener = nil
	case !req.Fetch:
		return kerr.InvalidShareSessionEpoch
	default:
		for _, acks := range req.Partitions {
			if len(acks) > 0 {
				return refusal.New(kerr.InvalidRequest, "the request that opens a session cannot acknowledge records")
			}
		}
	}
	c.session, err = c.service.findSession(key, opener)
	return err
}

// enter takes the request into its session.
func (c *Call) enter(now time.Time) error {
	se, req := c.session, &c.req
	if err := se.advance(req.Epoch); err != nil {
		return err
	}
	if req.Fetch {
		se.hush()
	}
	for name, acks := range req.Partitions {
		if len(acks) > 0 || req.Epoch != closingEpoch || !req.Fetch {
			c.resultOf(name).acks = acks
		}
		if req.Fetch && req.Epoch != closingEpoch {
			e, err := se.entryOf(name)
			if err != nil {
				se.close(true, now)
				return err
			}
			e.wanted = true
			se.activate(e)
		}
	}
	for _, name := range req.Forget {
		se.forget(name)
	}
	if len(req.Forget) > 0 || req.Epoch == openingEpoch {
		se.sweep()
	}
	req.Partitions, req.Forget = nil, nil
	c.gathered = !req.Fetch || req.Epoch == closingEpoch || req.MaxRecords <= 0 || req.MaxBytes <= 0
	return nil
}

func (c *Call) resultOf(name Partition) *Result {
	r := c.results[name]
	if r == nil {
		r = &Result{Partition: name}
		c.results[name], c.reply.Partitions = r, append(c.reply.Partitions, r)
	}
	return r
}

// acknowledge returns false while a queue has yet to load.
func (c *Call) acknowledge(t Turn) (done bool) {
	done = true
	for _, r := range c.reply.Partitions {
		if len(r.acks) == 0 {
			continue
		}
		carriedOut, err := c.carryOut(r, t.Now)
		switch {
		case carriedOut || err != nil:
			r.acks, r.AcknowledgeErr = nil, err
		case t.Now.Before(c.patience):
			done = false
		default:
			r.acks, r.AcknowledgeErr = nil, errStoreSlow
		}
	}
	return done
}

func (c *Call) carryOut(r *Result, now time.Time) (done bool, err error) {
	se, lowest, highest := c.session, gap, reject
	if c.redrives() {
		lowest, highest = redrive, redrive
	} else if c.req.Renews {
		highest = renew
	}
	partition, err := c.client.Find(r.Partition)
	if err != nil {
		return false, err
	}
	v, err := parseVerdicts(r.acks, lowest, highest)
	if err != nil {
		return false, err
	}
	if se.closed {
		return false, kerr.ShareSessionNotFound
	}
	e, err := se.entryOf(r.Partition)
	if err == nil {
		err = se.attach(e, partition)
	}
	if err != nil {
		return false, err
	}
	if loaded, err := e.queue.loaded(c.client, c.redrives()); !loaded {
		return false, err
	}
	var logStart int64
	if c.redrives() {
		_, logStart, _ = partition.Tail() // an error drops the queue
	}
	done = e.queue.edit(func(w *window) {
		if c.redrives() {
			err = w.redrive(c.req.Redrive, v.cuts, logStart)
		} else {
			err = w.acknowledge(se.holder, v, se.delivery(), c.service.millis(now))
		}
		if r.acked = err == nil; r.acked {
			r.queue, r.changes, se.shortWait = e.queue, w.changes, 0
		}
	})
	if !done {
		err = e.queue.dropped // which is set once
	}
	return done, err
}

// stored says whether the store has all that the reply tells, and takes out of that what it will not have in time.
func (c *Call) stored(now time.Time) (all bool) {
	all = true
	for _, r := range c.reply.Partitions {
		q := r.queue
		if q == nil {
			continue
		}
		q.mu.Lock()
		saved, err := q.saved >= r.changes, q.dropped
		if !saved && err == nil && now.Before(c.patience) {
			q.awaiting[c.client], all = struct{}{}, false
		} else if !saved {
			err = cmp.Or(err, errStoreSlow)
		}
		q.mu.Unlock()
		if !saved && err != nil {
			if r.withdraw(); r.acked {
				r.AcknowledgeErr = err
			}
			r.queue = nil
		}
	}
	return all
}

// finish completes the reply. Its records go out only if the member can still acknowledge them.
func (c *Call) finish(now time.Time, wanted bool) {
	se, d := c.session, c.session.delivery()
	for _, r := range c.reply.Partitions {
		e := se.entries[r.Partition]
		if len(r.offer.got) > 0 && wanted && e != nil && e.queue == r.queue &&
			r.queue.edit(func(w *window) { w.deliver(&r.offer, se.holder, d, c.service.millis(now)) }) {
			r.Acquired = r.offer.got
		} else {
			r.withdraw()
		}
		if e != nil && !e.wanted {
			se.forget(r.Partition)
		}
	}
	if c.req.Epoch == closingEpoch || c.redrives() {
		se.close(true, now)
	}
	se.save()
	c.reply.LockDuration = d.LockDuration
	slices.SortFunc(c.reply.Partitions, func(a, b *Result) int { return a.compare(b.Partition) })
}

// abandon ends a call that will get no reply.
func (c *Call) abandon() {
	if se := c.session; c.entered {
		se.mu.Lock()
		defer se.mu.Unlock()
		if se.fetching == c {
			se.hush()
		}
		c.finish(time.Now(), false)
	}
}
