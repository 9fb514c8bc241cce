package member

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/internal/scram"
	"github.com/weir-mq/weir/replication/rules"
)

const (
	// callTimeout bounds one attempt at something that should take milliseconds.
	callTimeout = 3 * time.Second
	// attemptTimeout bounds one attempt at a change, which may itself wait for the store.
	attemptTimeout = 15 * time.Second
)

// The kinds of message. All but opAwait go to the controller.
const (
	opRegister    = "register"
	opStop        = "stop"
	opLeave       = "leave"
	opNotes       = "notes"
	opRemoved     = "removed"
	opProducerIDs = "producer_ids"
	opAutoCreate  = "auto_create"
	opSuperuser   = "superuser"
	opForward     = "forward"
	opAwait       = "await"
)

// A message is the body of a peer.Control request. Op says which of the rest it uses.
type message struct {
	Op        string     `json:"op"`
	ClusterID string     `json:"cluster_id"`
	From      rules.Peer `json:"from"`

	Broker      *meta.Broker      `json:"broker,omitempty"`
	Losses      controller.Losses `json:"losses,omitzero"`
	Notes       []rules.Note      `json:"notes,omitempty"`
	Removed     []meta.TopicID    `json:"removed,omitempty"`
	Names       []string          `json:"names,omitempty"`
	User        string            `json:"user,omitempty"`
	Credentials scram.Credentials `json:"credentials,omitempty"`
	Frame       []byte            `json:"frame,omitempty"`
	Revision    int64             `json:"revision,omitempty"`
}

// An answer is the body of the reply.
type answer struct {
	Refusal *refusal.Remote `json:"refusal,omitempty"`
	// Revision is one at which the message has taken effect.
	Revision    int64                      `json:"revision"`
	ProducerIDs controller.ProducerIDBlock `json:"producer_ids,omitzero"`
	Outcomes    []*refusal.Remote          `json:"outcomes,omitempty"`
	Frame       []byte                     `json:"frame,omitempty"`
}

var errNotController = refusal.New(kerr.NotController, "the cluster has no controller that can be reached")

// ask has the controller act on a message, and tries again until ctx ends.
func (m *Member) ask(ctx context.Context, msg message) (answer, error) {
	for {
		a, err := m.askOnce(ctx, msg)
		// A forwarded request may not be safe to repeat, unless it is known not to have run.
		again := errors.Is(err, kerr.NotController) || errors.Is(err, kerr.RequestTimedOut) && msg.Op != opForward
		if again {
			pause.For(ctx, retryDelay)
		}
		if !again || ctx.Err() != nil || m.ctx.Err() != nil {
			return a, err
		}
	}
}

func (m *Member) askOnce(ctx context.Context, msg message) (answer, error) {
	// The message may stem from an image that OnImage has had, and that is not yet the view.
	// Sent under the registration before, it would be dropped.
	m.publishMu.Lock()
	v := m.view.Load()
	m.publishMu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	defer context.AfterFunc(v.term, cancel)()
	msg.From = m.self(v.Image)
	if v.ControllerID == m.cfg.Self.ID {
		return m.serve(ctx, msg)
	}
	p, present := m.peer(v.ControllerID)
	if !present {
		return answer{}, errNotController
	}
	return m.call(ctx, p.Presence, msg)
}

// call sends a message to one broker. Its error is NOT_CONTROLLER if the message was not
// delivered, and REQUEST_TIMED_OUT if that is not known.
func (m *Member) call(ctx context.Context, to meta.Presence, msg message) (a answer, err error) {
	msg.ClusterID = m.Image().ClusterID
	conn, err := peer.Dial(ctx, to.Endpoint(m.cfg.Keys))
	if err != nil {
		return a, fmt.Errorf("%w (%w)", errNotController, err)
	}
	defer func() { _ = conn.Close() }()
	if err := conn.Exchange(peer.Control, msg, &a); err != nil {
		return a, refusal.New(kerr.RequestTimedOut, "the broker at %s did not answer: %v", to.Addr(), err)
	}
	return a, a.Refusal.Err()
}

// Serve answers the body of a peer.Control request.
func (m *Member) Serve(ctx context.Context, body []byte) ([]byte, error) {
	var msg message
	if err := json.Unmarshal(body, &msg); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	var a answer
	err := error(kerr.InconsistentClusterID)
	if msg.ClusterID == m.Image().ClusterID {
		a, err = m.serve(ctx, msg)
	}
	a.Refusal = refusal.RemoteOf(err)
	return json.Marshal(a)
}

func (m *Member) serve(ctx context.Context, msg message) (a answer, err error) {
	if msg.Op == opAwait {
		return a, m.awaitRevision(ctx, msg.Revision)
	}
	c := m.Controller()
	if c == nil {
		return a, errNotController
	}
	switch msg.Op {
	case opRegister:
		err = m.serveRegister(ctx, c, msg)
	case opStop:
		err = c.Apply(ctx, func(d *meta.Draft) { controller.Stop(d, msg.From) })
	case opLeave:
		err = c.Apply(ctx, func(d *meta.Draft) { controller.Fence(d, time.Now(), msg.From) })
		m.Spread(ctx)
	case opNotes:
		err = c.Hear(ctx, msg.From, msg.Notes)
	case opRemoved:
		err = c.Apply(ctx, func(d *meta.Draft) { controller.ConfirmRemovals(d, msg.From.ID, msg.Removed) })
	case opProducerIDs:
		a.ProducerIDs, err = c.AllocateProducerIDs(ctx)
	case opAutoCreate:
		for _, err := range c.AutoCreateTopics(ctx, msg.Names) {
			a.Outcomes = append(a.Outcomes, refusal.RemoteOf(err))
		}
		m.Spread(ctx)
	case opSuperuser:
		err = c.Update(ctx, func(d *meta.Draft) error { return controller.EnsureSuperuser(d, msg.User, msg.Credentials) })
	case opForward:
		a.Frame, err = m.cfg.OnForward(ctx, msg.Frame)
	default:
		err = refusal.New(kerr.UnsupportedVersion, "this broker does not know the message %.40q", msg.Op)
	}
	a.Revision = c.Image().Revision
	return a, err
}

func (m *Member) serveRegister(ctx context.Context, c *controller.Controller, msg message) error {
	if msg.Broker == nil {
		return kerr.InvalidRequest
	}
	b := meta.Broker{ID: msg.From.ID, Presence: msg.Broker.Presence, Rack: msg.Broker.Rack}
	return c.Update(ctx, func(d *meta.Draft) error {
		// Within the update, so that a late message from a dead run cannot undo its successor's.
		if present, err := m.readPresences(); err != nil || present[b.ID] != b.Presence {
			return refusal.New(kerr.RequestTimedOut, "the controller does not see the session of broker %d", b.ID)
		}
		_, err := controller.Register(d, b, msg.Losses)
		return err
	})
}

// Spread waits, for a short time at most, until every live broker acts on this one's image.
func (m *Member) Spread(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	im := m.Image()
	var calls sync.WaitGroup
	for id, b := range im.Brokers {
		if id != m.cfg.Self.ID && !b.Fenced {
			// A broker that does not answer learns of the change later, or is fenced.
			calls.Go(func() { _, _ = m.call(ctx, b.Presence, message{Op: opAwait, Revision: im.Revision}) })
		}
	}
	calls.Wait()
}
