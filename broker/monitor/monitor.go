// Package monitor tells how a broker and its cluster are doing, for /metrics and the console.
//
// Requests only add to counters of their event loop's own ([Traffic]). All else is worked out when somebody
// asks, from the metadata, the replicas and the other brokers, so an unwatched broker does no work for it.
// Answers are best effort: what a broker that is down or slow would have told is marked as unknown.
package monitor

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/weir-mq/weir/coord/group"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/replication"
)

// patience is how long another broker has to tell what it knows by itself.
const patience = 2 * time.Second

// Parts are what a monitor looks at.
type Parts struct {
	Settings   *config.Broker
	Image      func() *meta.Image
	Ready      func() error
	Controller func() bool // whether this broker is it
	Store      *engine.Store
	Replicas   *replication.Manager
	Groups     *group.Coordinator
	Shares     *share.Service
	// Ask has another broker's monitor Serve a question.
	Ask func(ctx context.Context, broker int32, question []byte) ([]byte, error)
}

// A Monitor watches one broker.
type Monitor struct {
	parts   Parts
	ctx     context.Context
	started time.Time
	traffic []Traffic // by event loop
	server  atomic.Pointer[netpoll.Server]
	surveys singleflight.Group
}

// New returns a monitor that gives up waiting for anything once ctx ends.
func New(ctx context.Context, parts Parts) *Monitor {
	return &Monitor{parts: parts, ctx: ctx, started: time.Now(), traffic: make([]Traffic, parts.Settings.NetworkThreads)}
}

// Watch adds the server of the Kafka ports, whose sessions need the monitor first.
func (m *Monitor) Watch(server *netpoll.Server) { m.server.Store(server) }

// A Viewer is somebody who is shown only what the ACLs allow.
type Viewer interface {
	May(op acl.Operation, kind acl.Kind, name string) bool
}

func seesCluster(v Viewer) bool { return v.May(acl.Describe, acl.Cluster, acl.ClusterName) }

// A question is the body of a peer.Monitor request. It has one of its fields set.
type question struct {
	Vitals   bool     `json:"vitals,omitempty"`
	Spans    []string `json:"spans,omitempty"` // of these topics
	AllSpans bool     `json:"all_spans,omitempty"`
	Groups   bool     `json:"groups,omitempty"`
	Group    *GroupID `json:"group,omitempty"`
}

// An answer is the body of the reply. Several callers may share its parts, so none may change them.
type answer struct {
	Vitals *Vitals           `json:"vitals,omitempty"`
	Spans  map[string][]span `json:"spans,omitempty"`
	Groups *survey           `json:"groups,omitempty"`
	Group  *progress         `json:"group,omitempty"`
}

// Serve answers another broker's monitor. It may block.
func (m *Monitor) Serve(_ context.Context, body []byte) ([]byte, error) {
	var q question
	if err := json.Unmarshal(body, &q); err != nil {
		return nil, err
	}
	return json.Marshal(m.answer(q))
}

func (m *Monitor) answer(q question) (a answer) {
	switch {
	case q.Vitals:
		a.Vitals = m.vitals()
	case q.Groups:
		a.Groups = m.surveyGroups()
	case q.Group != nil:
		a.Group = m.progressOf(*q.Group)
	default:
		a.Spans = m.ledSpans(q)
	}
	return a
}

// ask returns a broker's answer, which is empty if it gives none.
func (m *Monitor) ask(id int32, q question) answer {
	if id == m.parts.Settings.ID {
		return m.answer(q)
	}
	wait := patience
	if q.Groups || q.Group != nil { // it waits for its shards, and asks others in turn
		wait *= 4
	}
	ctx, cancel := context.WithTimeout(m.ctx, wait)
	defer cancel()
	body, _ := json.Marshal(q) // a question always can be
	var a answer
	if reply, err := m.parts.Ask(ctx, id, body); err != nil || json.Unmarshal(reply, &a) != nil {
		return answer{}
	}
	return a
}

// askAll asks every broker at once.
func (m *Monitor) askAll(im *meta.Image, q question) map[int32]answer {
	var mu sync.Mutex
	var asking sync.WaitGroup
	answers := map[int32]answer{}
	for id := range im.Brokers {
		asking.Go(func() {
			a := m.ask(id, q)
			mu.Lock()
			defer mu.Unlock()
			answers[id] = a
		})
	}
	asking.Wait()
	return answers
}
