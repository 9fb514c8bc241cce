package monitor

import (
	"maps"
	"net/url"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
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
	// Unread says that a share group's positions could not be had from the broker that stores them.
	Unread bool `json:"unread,omitempty"`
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

// unread counts as one unknown lag.
func (s Standing) unread() Lag { return Lag{Unknown: int(oneIf(s.Unread))} }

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

// surveyGroups works out the lag of this broker's groups. Callers that come meanwhile share the result.
func (m *Monitor) surveyGroups() *survey {
	result, _, _ := m.surveys.Do("", func() (any, error) {
		r := m.read(func(string) bool { return true })
		s := &survey{Complete: r.complete}
		for i := range r.groups {
			one := surveyed{r.standing(i), map[string]Lag{}}
			for p := range r.positions(i) {
				one.add(p.Topic, p.Lag)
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
	r := m.read(func(other string) bool { return other == string(id) }, slices.Collect(maps.Keys(assigned))...)
	if len(r.groups) == 0 {
		return &progress{Complete: r.complete}
	}
	for p := range r.positions(0) {
		name := partitionName{p.Topic, p.Partition}
		p.Client, p.Host = rows[name].Client, rows[name].Host
		rows[name] = p
	}
	result := &progress{Found: new(r.standing(0)), Complete: true}
	for name, row := range rows {
		row.Topic, row.Partition, row.End = name.topic, name.index, -1
		if s, known := r.spans[name]; known {
			row.End = s.End
		}
		result.Positions = append(result.Positions, row)
	}
	return result
}

// assignments returns a row, with only the member filled in, for each partition that a group has given out.
// A share group gives each to many, so it has none.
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
