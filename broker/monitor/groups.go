package monitor

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
)

// maxListedTopics is how many of a group's topics its row names.
const maxListedTopics = 3

// ErrNoCoordinator says that a group cannot be described for now.
var ErrNoCoordinator = errors.New("the group's coordinator is down, loading or not answering")

// A Group is a row of the list of groups. It covers only the topics that the viewer may describe.
type Group struct {
	Name string `json:"name"` // the id, to show
	Standing
	Lag
	Coordinator int32    `json:"coordinator"`
	Topics      int      `json:"topics"`
	FirstTopics []string `json:"first_topics"`
}

// A GroupList is a page of groups.
type GroupList struct {
	Page[Group]
	Complete bool `json:"complete"` // every coordinator has told all
}

func describeGroup(v Viewer, coordinator int32, g surveyed) Group {
	row := Group{Name: string(g.ID), Standing: g.Standing, Lag: g.unread(), Coordinator: coordinator, FirstTopics: []string{}}
	for _, topic := range slices.Sorted(maps.Keys(g.ByTopic)) {
		if v.May(acl.Describe, acl.Topic, topic) {
			row.add(g.ByTopic[topic])
			if row.Topics++; row.Topics <= maxListedTopics {
				row.FirstTopics = append(row.FirstTopics, topic)
			}
		}
	}
	return row
}

func coordinatorOf(offsets *meta.Topic, group string) int32 {
	return offsets.Partitions[machine.PartitionFor(group, len(offsets.Partitions))].Leader
}

// Groups lists those that the viewer may describe. It sorts by lag, "name" or "members".
func (m *Monitor) Groups(v Viewer, q Query) GroupList {
	im := m.parts.Image()
	offsets := im.Topic(controller.OffsetsTopic)
	if offsets == nil {
		return GroupList{pageOf[Group](nil, q), true}
	}
	answers, complete := m.askAll(im, question{Groups: true}), true
	for _, p := range offsets.Partitions {
		told := answers[p.Leader].Groups
		complete = complete && told != nil && told.Complete
	}
	var rows []Group
	for id, a := range answers {
		if a.Groups == nil {
			continue
		}
		for _, g := range a.Groups.Groups {
			// While a coordinator moves, two brokers may tell of a group.
			name := string(g.ID)
			current := coordinatorOf(offsets, name) == id
			if current && q.matches(name) && v.May(acl.Describe, acl.Group, name) {
				rows = append(rows, describeGroup(v, id, g))
			}
		}
	}
	slices.SortFunc(rows, func(a, b Group) int { return cmp.Compare(a.ID, b.ID) })
	switch q.Sort {
	case "name":
	case "members":
		mostFirst(rows, func(g *Group) int64 { return int64(g.Members) })
	default:
		mostFirst(rows, func(g *Group) int64 { return g.Records })
	}
	return GroupList{pageOf(rows, q), complete}
}

// A GroupDetail is a group with a page of its positions.
type GroupDetail struct {
	Group Group `json:"group"`
	Page[Position]
}

// Group returns nil if there is no such group that the viewer may describe. It sorts by partition or "lag".
func (m *Monitor) Group(v Viewer, id string, q Query) (*GroupDetail, error) {
	im := m.parts.Image()
	offsets := im.Topic(controller.OffsetsTopic)
	if offsets == nil || !v.May(acl.Describe, acl.Group, id) {
		return nil, nil
	}
	coordinator := coordinatorOf(offsets, id)
	told := m.ask(coordinator, question{Group: new(GroupID(id))}).Group
	if told == nil || !told.Complete {
		return nil, ErrNoCoordinator
	} else if told.Found == nil {
		return nil, nil
	}
	rows := slices.DeleteFunc(told.Positions, func(p Position) bool { return !v.May(acl.Describe, acl.Topic, p.Topic) })
	slices.SortFunc(rows, func(a, b Position) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	if q.Sort == "lag" {
		mostFirst(rows, func(p *Position) int64 { return p.Records })
	}
	whole := surveyed{*told.Found, map[string]Lag{}}
	for _, p := range rows {
		whole.add(p.Topic, p.Lag)
	}
	return &GroupDetail{describeGroup(v, coordinator, whole), pageOf(rows, q)}, nil
}
