package monitor

import (
	"slices"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/replication/rules"
)

// maxNamedTopics is how many topics a question names. For more, it asks about all.
const maxNamedTopics = 1000

// A span is what a partition's leader holds: the offsets that consumers can read, and the size of its copy.
type span struct {
	Partition int32 `json:"p"`
	Start     int64 `json:"s,omitempty"`
	End       int64 `json:"e,omitempty"`
	Bytes     int64 `json:"b,omitempty"`
}

type partitionName struct {
	topic string
	index int32
}

// spansOf asks the leaders about some topics. Partitions whose leader does not answer are missing.
func (m *Monitor) spansOf(im *meta.Image, topics []string) map[partitionName]span {
	if len(topics) == 0 {
		return nil
	}
	q := question{Spans: topics}
	if len(topics) > maxNamedTopics {
		q = question{AllSpans: true}
	}
	spans := map[partitionName]span{}
	for _, a := range m.askAll(im, q) {
		for topic, led := range a.Spans {
			for _, s := range led {
				// A deposed leader may not know that it is, and its end is the lower.
				if name := (partitionName{topic, s.Partition}); s.End >= spans[name].End {
					spans[name] = s
				}
			}
		}
	}
	return spans
}

// ledSpans returns the spans of the partitions that this broker leads.
func (m *Monitor) ledSpans(q question) map[string][]span {
	im, spans := m.parts.Image(), map[string][]span{}
	names := slices.Compact(slices.Sorted(slices.Values(q.Spans)))
	if q.AllSpans {
		names = nil
		for t := range im.Topics() {
			names = append(names, t.Name)
		}
	}
	for _, name := range names {
		t := im.Topic(name)
		if t == nil {
			continue
		}
		for i, replica := range m.parts.Replicas.Replicas(t.ID) {
			if replica == nil {
				continue
			}
			if end, err := replica.FindOffset(replication.Latest, rules.NoEpoch, false); err != nil {
				continue
			} else if start, err := replica.FindOffset(replication.Earliest, rules.NoEpoch, false); err == nil {
				spans[name] = append(spans[name], span{int32(i), min(start.Offset, end.Offset), end.Offset, replica.Size()})
			}
		}
	}
	return spans
}
