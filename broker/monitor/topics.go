package monitor

import (
	"slices"
	"strings"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/config"
)

// A Topic is a row of the list of topics. Its sums leave out the partitions whose leader has not answered.
type Topic struct {
	Name     string `json:"name"`
	Internal bool   `json:"internal"`
	Replicas int    `json:"replicas"`
	Health
	Unknown int   `json:"unknown"` // partitions that are left out
	Records int64 `json:"records"` // the offsets between starts and ends, which compaction does not lower
	Written int64 `json:"written"` // the sum of the ends
	Bytes   int64 `json:"bytes"`   // of the leaders' copies; 0 for a viewer who may not describe the cluster
}

func describeTopic(im *meta.Image, t *meta.Topic) Topic {
	row := Topic{Name: t.Name, Internal: controller.IsInternal(t.Name), Replicas: len(t.Partitions[0].Target())}
	for i := range t.Partitions {
		row.add(im, &t.Partitions[i])
	}
	return row
}

// measure fills in the rows' sums, and returns the spans that they are of.
func (m *Monitor) measure(v Viewer, im *meta.Image, rows []Topic) map[partitionName]span {
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row.Name
	}
	spans, sized := m.spansOf(im, names), seesCluster(v)
	for i := range rows {
		row := &rows[i]
		for index := range int32(row.Partitions) {
			s, known := spans[partitionName{row.Name, index}]
			row.Records, row.Written = row.Records+s.End-s.Start, row.Written+s.End
			if !known {
				row.Unknown++
			} else if sized {
				row.Bytes += s.Bytes
			}
		}
	}
	return spans
}

// Topics lists those that the viewer may describe. It sorts by name, "partitions", "health", "records" or "bytes".
func (m *Monitor) Topics(v Viewer, q Query) Page[Topic] {
	im := m.parts.Image()
	var rows []Topic
	for t := range im.Topics() {
		if q.matches(t.Name) && v.May(acl.Describe, acl.Topic, t.Name) {
			rows = append(rows, describeTopic(im, t))
		}
	}
	slices.SortFunc(rows, func(a, b Topic) int {
		if a.Internal != b.Internal {
			return map[bool]int{false: -1, true: 1}[a.Internal]
		}
		return strings.Compare(a.Name, b.Name)
	})
	switch q.Sort {
	case "partitions":
		mostFirst(rows, func(t *Topic) int64 { return int64(t.Partitions) })
	case "health":
		mostFirst(rows, (*Topic).trouble)
	case "records":
		m.measure(v, im, rows)
		mostFirst(rows, func(t *Topic) int64 { return t.Records })
		return pageOf(rows, q)
	case "bytes":
		m.measure(v, im, rows)
		mostFirst(rows, func(t *Topic) int64 { return t.Bytes })
		return pageOf(rows, q)
	}
	page := pageOf(rows, q)
	m.measure(v, im, page.Rows)
	return page
}

// trouble ranks health by its worst kind first.
func (h *Health) trouble() int64 {
	const each = 20 // bits
	capped := func(count int) int64 { return int64(min(count, 1<<each-1)) }
	return capped(h.Offline)<<(2*each) | capped(h.UnderMinISR)<<each | capped(h.UnderReplicated)
}

// A TopicDetail is a topic with a page of its partitions.
type TopicDetail struct {
	Topic    Topic         `json:"topic"`
	Settings config.Values `json:"settings"` // its own, if the viewer may see them
	Readable bool          `json:"readable"`
	Page[Partition]
}

// A Partition is a row of a topic's detail. Start and End are -1 if its leader has not answered.
type Partition struct {
	Index    int32   `json:"index"`
	Leader   int32   `json:"leader"`
	Replicas []int32 `json:"replicas"`
	ISR      []int32 `json:"isr"`
	Health
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	Bytes int64 `json:"bytes"`
}

// Topic returns nil if there is no such topic that the viewer may describe. It sorts by index or "health".
func (m *Monitor) Topic(v Viewer, name string, q Query) *TopicDetail {
	im := m.parts.Image()
	t := im.Topic(name)
	if t == nil || !v.May(acl.Describe, acl.Topic, name) {
		return nil
	}
	whole := []Topic{describeTopic(im, t)}
	spans, sized := m.measure(v, im, whole), seesCluster(v)
	rows := make([]Partition, len(t.Partitions))
	for i := range rows {
		p := &t.Partitions[i]
		row := Partition{Index: int32(i), Leader: p.Leader, Replicas: p.Replicas, ISR: append([]int32{}, p.ISR...), Start: -1, End: -1}
		row.add(im, p)
		if s, known := spans[partitionName{name, row.Index}]; known {
			if row.Start, row.End = s.Start, s.End; sized {
				row.Bytes = s.Bytes
			}
		}
		rows[i] = row
	}
	if q.Sort == "health" {
		mostFirst(rows, (*Partition).trouble)
	}
	detail := &TopicDetail{Topic: whole[0], Readable: v.May(acl.Read, acl.Topic, name), Page: pageOf(rows, q)}
	if v.May(acl.DescribeConfigs, acl.Topic, name) {
		detail.Settings = t.Settings
	}
	return detail
}
