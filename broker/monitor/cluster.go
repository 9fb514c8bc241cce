package monitor

import (
	"maps"
	"slices"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/latency"
)

// Health counts partitions by what ails them. One that is offline counts as nothing else.
type Health struct {
	Partitions      int `json:"partitions"`
	UnderReplicated int `json:"under_replicated"` // a replica that is in place is out of sync
	UnderMinISR     int `json:"under_min_isr"`    // so many are that nothing commits
	Offline         int `json:"offline"`
}

func (h *Health) add(im *meta.Image, p *meta.Partition) {
	h.Partitions++
	if !im.Live(p.Leader) {
		h.Offline++
		return
	}
	if slices.ContainsFunc(p.Voters(), func(id int32) bool { return !slices.Contains(p.ISR, id) }) {
		h.UnderReplicated++
	}
	if len(p.ISR) < p.Minimum() {
		h.UnderMinISR++
	}
}

// A Cluster is one broker's view of them all.
type Cluster struct {
	ID       string   `json:"id"`
	Self     int32    `json:"self"`
	NotReady string   `json:"not_ready,omitempty"` // why the view may be stale
	Brokers  []Broker `json:"brokers"`
	Topics   int      `json:"topics"`
	Health
	// Measured says that the viewer may see the brokers' vitals.
	Measured      bool      `json:"measured"`
	BucketSeconds []float64 `json:"bucket_seconds"` // the bounds of their tallies
}

// The states of a broker.
const (
	stateUp       = "up"
	stateStopping = "stopping"
	stateDown     = "down"
	stateSilent   = "not answering" // though the cluster has not taken it for dead
)

// A Broker is a member of the cluster.
type Broker struct {
	ID         int32   `json:"id"`
	Address    string  `json:"address"` // at which other brokers reach it
	Rack       string  `json:"rack"`
	State      string  `json:"state"`
	Controller bool    `json:"controller"`
	Leaders    int     `json:"leaders"`
	Replicas   int     `json:"replicas"`
	Vitals     *Vitals `json:"vitals"`
}

// stateOf returns "" for a broker that has left for good.
func stateOf(b *meta.Broker) string {
	switch {
	case b.Fenced && b.Decommissioned:
		return ""
	case b.Fenced:
		return stateDown
	case b.Stopping:
		return stateStopping
	}
	return stateUp
}

// Cluster describes the brokers, and counts the partitions of the topics that the viewer may describe.
func (m *Monitor) Cluster(v Viewer) Cluster {
	im := m.parts.Image()
	c := Cluster{ID: im.ClusterID, Self: m.parts.Settings.ID, Measured: seesCluster(v)}
	if err := m.parts.Ready(); err != nil {
		c.NotReady = err.Error()
	}
	for _, bound := range latency.Bounds {
		c.BucketSeconds = append(c.BucketSeconds, bound.Seconds())
	}
	leaders, replicas := map[int32]int{}, map[int32]int{}
	for t := range im.Topics() {
		if !v.May(acl.Describe, acl.Topic, t.Name) {
			continue
		}
		c.Topics++
		for i := range t.Partitions {
			p := &t.Partitions[i]
			c.add(im, p)
			leaders[p.Leader]++
			for _, id := range p.Replicas {
				replicas[id]++
			}
		}
	}
	answers := m.askAll(im, question{Vitals: true})
	for _, id := range slices.Sorted(maps.Keys(im.Brokers)) {
		record := im.Brokers[id]
		b := Broker{
			ID: id, Address: record.Addr(), Rack: record.Rack, State: stateOf(record),
			Controller: id == im.ControllerID && im.Live(id), Leaders: leaders[id], Replicas: replicas[id],
		}
		if b.State == stateUp && answers[id].Vitals == nil {
			b.State = stateSilent
		}
		if c.Measured {
			b.Vitals = answers[id].Vitals
		}
		if b.State != "" {
			c.Brokers = append(c.Brokers, b)
		}
	}
	return c
}
