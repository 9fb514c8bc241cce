package share

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/refusal"
)

// maxBookmarks bounds those of one window, which has one unless its group's dead-letter topic has changed or grown.
const maxBookmarks = 16

// A Bookmark says that a window's dead letters in one partition of a dead-letter topic have been sent back, up to End.
type Bookmark struct {
	Letters Partition
	End     int64
}

// Bookmarks are in the order in which they were last moved.
type Bookmarks []Bookmark

// In returns the offset of the first letter that may not have been sent back.
func (all Bookmarks) In(letters Partition) int64 {
	if i := slices.IndexFunc(all, func(b Bookmark) bool { return b.Letters == letters }); i >= 0 {
		return all[i].End
	}
	return 0
}

// With returns a copy in which b has the place of any other for its partition.
func (all Bookmarks) With(b Bookmark) Bookmarks {
	all = append(slices.DeleteFunc(slices.Clone(all), func(old Bookmark) bool { return old.Letters == b.Letters }), b)
	return all[max(len(all)-maxBookmarks, 0):]
}

// AddTo is like [Counts.AddTo].
func (all Bookmarks) AddTo(tags *kmsg.Tags) {
	if len(all) > 0 {
		tags.Set(bookmarksTag, fixedBytes(all))
	}
}

// BookmarksIn is the client's side of AddTo.
func BookmarksIn(tags *kmsg.Tags) Bookmarks { return decodeBookmarks(tagged(tags, bookmarksTag)) }

func decodeBookmarks(data []byte) Bookmarks {
	if len(data) == 0 {
		return nil
	}
	all := make(Bookmarks, len(data)/binary.Size(Bookmark{}))
	_, _ = binary.Decode(data, binary.BigEndian, all) // the data fills them
	return all
}

// A Redrive moves a bookmark on from where its sender found it.
type Redrive struct {
	From int64
	Bookmark
}

// RedriveRequest returns the request by which a client has a group take finished records again, with their
// attempts reset. They are delivered from where they lie, so no other group sees them twice, and a dead
// letter needs only its headers. The group may be at work.
//
// It is a ShareAcknowledge outside any session, which Kafka refuses. It goes to the partition's leader,
// and takes Read on the group and on the topic. The records come back in the same write that moves the
// bookmark, so a request that is repeated does nothing. Offsets that are not finished, or that the log
// no longer has, are left alone.
//
// The partition's error refuses all the offsets. It is INVALID_RECORD_STATE if another request has moved the
// bookmark, and THROTTLING_QUOTA_EXCEEDED while they would take the partition past [MaxWaiting].
func RedriveRequest(group string, p Partition, r Redrive, offsets []int64) *kmsg.ShareAcknowledgeRequest {
	partition := kmsg.ShareAcknowledgeRequestTopicPartition{Partition: p.Index}
	for _, offset := range slices.Compact(slices.Sorted(slices.Values(offsets))) {
		partition.AcknowledgementBatches = append(partition.AcknowledgementBatches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{
			FirstOffset: offset, LastOffset: offset, AcknowledgeTypes: []int8{int8(redrive)},
		})
	}
	req := &kmsg.ShareAcknowledgeRequest{
		GroupID: &group, MemberID: new(redriver),
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: p.Topic, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{partition}}},
	}
	req.UnknownTags.Set(redriveTag, fixedBytes(r))
	return req
}

// RedriveIn is the broker's side of RedriveRequest. It gives nil for any other request.
func RedriveIn(tags *kmsg.Tags) *Redrive {
	field := tagged(tags, redriveTag)
	if field == nil {
		return nil
	}
	r := new(Redrive)
	_, _ = binary.Decode(field, binary.BigEndian, r) // one that is too short leaves a bookmark that does not move
	return r
}

// redrive revives the cuts and moves the bookmark, or does neither.
func (w *window) redrive(r *Redrive, cuts []extent, logStart int64) error {
	if r == nil || r.End <= r.From {
		return refusal.New(kerr.InvalidRequest, "a redrive must move a bookmark on")
	}
	switch at := w.bookmarks.In(r.Letters); {
	case at == r.End:
		return nil
	case at != r.From:
		return refusal.New(kerr.InvalidRecordState, "the dead letters have been sent back up to offset %d, and not %d", at, r.From)
	}
	for i, cut := range cuts {
		cuts[i].first = max(cut.first, logStart)
		for _, s := range w.from(cut.first) {
			if s.first >= cut.end {
				break
			}
			if s.dying() { // to leave it alone would lose its letter behind the bookmark
				return refusal.New(kerr.CoordinatorLoadInProgress, "the dead letter of offset %d is still being written", max(s.first, cut.first))
			}
		}
	}
	if err := w.revive(cuts); err != nil {
		return err
	}
	w.bookmarks = w.bookmarks.With(r.Bookmark)
	w.changes++
	return nil
}

// revive makes the finished offsets in the cuts ready, as if they had never been delivered.
func (w *window) revive(cuts []extent) error {
	var revived []span
	var records int64
	for _, cut := range cuts {
		cut.end = min(cut.end, w.end)
		for spans := w.from(cut.first); cut.size() > 0; {
			hole := cut
			if cut.first = cut.end; len(spans) > 0 {
				hole.end, cut.first, spans = min(hole.end, spans[0].first), spans[0].end, spans[1:]
			}
			if hole.size() > 0 {
				revived, records = append(revived, span{extent: hole}), records+hole.size()
			}
		}
	}
	if records == 0 {
		return nil
	}
	if records > MaxWaiting-w.records[waiting]-w.dying() {
		return refusal.New(kerr.ThrottlingQuotaExceeded, "no more than %d records of a partition may wait", MaxWaiting)
	}
	w.spans = append(w.spans, revived...)
	w.sort()
	w.records[waiting] += records
	w.dead, w.stirred = max(w.dead-records, 0), true
	w.changes++
	return nil
}
