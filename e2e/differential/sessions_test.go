//go:build e2e

package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// playFetchSessions opens, changes and closes fetch sessions while the partitions in them grow.
func playFetchSessions(s *sequence) {
	s.createTopic(3)
	s.createTopic(1)
	var session, epoch int32
	var version int16
	write := func() {
		t := pick(s, s.topics...)
		s.probe(s.produceTo(t, s.Int32N(t.partitions), s.records(record.BuildOptions{})))
	}
	read := func() {
		req := deal[kmsg.FetchRequest](s)
		if session == 0 {
			version = max(req.Version, 7)
		}
		req.Version, req.MaxBytes = mostly(s, version, version, version, 12, 13), noLimit
		req.SessionID, req.SessionEpoch = mostly(s, session, session, 0, 12345), mostly(s, epoch, epoch+1, 0, -1)
		for _, t := range pick(s, nil, s.anyTopics()) {
			changed := kmsg.FetchRequestTopic{Topic: t.name, TopicID: t.id}
			for _, p := range s.anyPartitions(t) {
				changed.Partitions = append(changed.Partitions, fetchFrom(p, s.anyOffset(t, p)))
			}
			req.Topics = append(req.Topics, changed)
		}
		changed := func(t *topic) bool {
			return slices.ContainsFunc(req.Topics, func(c kmsg.FetchRequestTopic) bool { return c.TopicID == t.id })
		}
		if t := s.anyTopic(); s.oneIn(4) && !changed(t) {
			req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: t.name, TopicID: t.id, Partitions: s.anyPartitions(t)}}
		}
		switch resp := send[*kmsg.FetchResponse](s, req); {
		case resp.ErrorCode != 0 && s.oneIn(2), req.SessionEpoch == 0 && len(req.Topics) == 0: // see the rule empty-session
			session, epoch = 0, 0
		case resp.ErrorCode == 0:
			session, epoch = resp.SessionID, req.SessionEpoch+1
		}
	}
	s.run(150, read, read, read, read, write, write, s.deleteRecords)
}
