package monitor

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/group"
)

// A GroupID may have any bytes. As text it is percent-encoded, since JSON would change those that are not UTF-8.
type GroupID string

// MarshalText implements encoding.TextMarshaler.
func (id GroupID) MarshalText() ([]byte, error) { return []byte(url.QueryEscape(string(id))), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *GroupID) UnmarshalText(text []byte) error {
	plain, err := url.QueryUnescape(string(text))
	*id = GroupID(plain)
	return err
}

// A Standing is a group as its coordinator knows it.
type Standing struct {
	ID      GroupID `json:"key"`
	Type    string  `json:"type"`
	State   string  `json:"state"`
	Members int     `json:"members"`
}

// A Lag is how many offsets lie between a group's positions and the ends of some partitions.
type Lag struct {
	Records int64 `json:"lag"`
	Unknown int   `json:"unknown"` // partitions that are left out, since their leader has not answered
}

func (l *Lag) add(other Lag) { l.Records, l.Unknown = l.Records+other.Records, l.Unknown+other.Unknown }

// A survey is the groups of one coordinator.
type survey struct {
	Groups   []surveyed `json:"groups"`
	Complete bool       `json:"complete"` // none is still being loaded
}

type surveyed struct {
	Standing
	ByTopic map[string]Lag `json:"by_topic"` // so that each viewer can be shown a sum of its own
}

func (g surveyed) add(topic string, lag Lag) {
	lag.add(g.ByTopic[topic])
	g.ByTopic[topic] = lag
}

// A progress is one group's, in each partition that it has committed or been assigned.
type progress struct {
	Found     *Standing  `json:"found"`
	Positions []Position `json:"positions"`
	Complete  bool       `json:"complete"`
}

// A Position is a group's in one partition.
type Position struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"` // -1 if none is committed
	End       int64  `json:"end"`    // -1 if the leader has not answered
	Lag
	Client string `json:"client"` // the id of the member's that has the partition
	Host   string `json:"host"`
}

// summarize returns some of this broker's groups, with the spans of what they read.
func (m *Monitor) summarize(wanted func(id string) bool, more ...string) (_ []group.Summary, _ map[partitionName]span, complete bool) {
	ctx, cancel := context.WithTimeout(m.ctx, patience)
	defer cancel()
	groups, complete := m.parts.Groups.Survey(ctx, wanted)
	topics := map[string]bool{}
	for _, g := range groups {
		for _, p := range g.Positions {
			topics[p.Topic] = true
		}
	}
	return groups, m.spansOf(m.parts.Image(), slices.AppendSeq(more, maps.Keys(topics))), complete
}

func standingOf(g group.Summary) Standing { return Standing{GroupID(g.ID), g.Type, g.State, g.Members} }

func lagOf(p group.Position, spans map[partitionName]span) Lag {
	s, known := spans[partitionName{p.Topic, p.Partition}]
	if !known {
		return Lag{Unknown: 1}
	}
	return Lag{Records: max(s.End-p.Offset, 0)}
}

// surveyGroups works out the lag of this broker's groups. Callers that come meanwhile share the result.
func (m *Monitor) surveyGroups() *survey {
	result, _, _ := m.surveys.Do("", func() (any, error) {
		groups, spans, complete := m.summarize(func(string) bool { return true })
		s := &survey{Complete: complete}
		for _, g := range groups {
			one := surveyed{standingOf(g), map[string]Lag{}}
			for _, p := range g.Positions {
				one.add(p.Topic, lagOf(p, spans))
			}
			s.Groups = append(s.Groups, one)
		}
		return s, nil
	})
	return result.(*survey)
}

// progressOf describes one of this broker's groups.
func (m *Monitor) progressOf(id GroupID) *progress {
	rows := m.assignments(string(id))
	assigned := map[string]bool{}
	for name := range rows {
		assigned[name.topic] = true
	}
	groups, spans, complete := m.summarize(func(other string) bool { return other == string(id) }, slices.Collect(maps.Keys(assigned))...)
	if len(groups) == 0 {
		return &progress{Complete: complete}
	}
	for _, p := range groups[0].Positions {
		name := partitionName{p.Topic, p.Partition}
		row := rows[name]
		row.Offset, row.Lag = p.Offset, lagOf(p, spans)
		rows[name] = row
	}
	result := &progress{Found: new(standingOf(groups[0])), Complete: true}
	for name, row := range rows {
		row.Topic, row.Partition, row.End = name.topic, name.index, -1
		if s, known := spans[name]; known {
			row.End = s.End
		}
		result.Positions = append(result.Positions, row)
	}
	return result
}

// assignments returns a row, with only the member filled in, for each partition that a group has given out.
func (m *Monitor) assignments(id string) map[partitionName]Position {
	im, rows := m.parts.Image(), map[partitionName]Position{}
	assign := func(client, host, topic string, indexes []int32) {
		t := im.Topic(topic)
		for _, index := range indexes {
			if t != nil && index >= 0 && int(index) < len(t.Partitions) { // a classic group's leader can write anything
				rows[partitionName{topic, index}] = Position{Offset: -1, Client: client, Host: host}
			}
		}
	}
	for _, member := range m.parts.Groups.DescribeConsumer(m.ctx, []string{id})[0].Members {
		for _, t := range member.Assignment.TopicPartitions {
			assign(member.ClientID, member.ClientHost, t.Topic, t.Partitions)
		}
	}
	classic := m.parts.Groups.DescribeClassic(m.ctx, []string{id})[0]
	for _, member := range classic.Members {
		var a kmsg.ConsumerMemberAssignment
		if classic.ProtocolType == "consumer" && a.ReadFrom(member.MemberAssignment) == nil {
			for _, t := range a.Topics {
				assign(member.ClientID, member.ClientHost, t.Topic, t.Partitions)
			}
		}
	}
	return rows
}
