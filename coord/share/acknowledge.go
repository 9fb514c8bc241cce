package share

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
)

// A verdict is what a member says of a record.
type verdict int8

const (
	gap verdict = iota // there is no such record
	accept
	release
	reject
	renew

	redrive verdict = 100 // Weir's own: see RedriveRequest
)

// An Acknowledgement gives one type to all of its offsets, or one to each.
type Acknowledgement struct {
	First, Last int64
	Types       []int8
}

// verdicts are acknowledgements that are well formed: each cut has the verdict in its place.
type verdicts struct {
	cuts []extent
	of   []verdict
}

// parseVerdicts takes the verdicts from lowest to highest.
func parseVerdicts(acks []Acknowledgement, lowest, highest verdict) (v verdicts, _ error) {
	var end int64
	for _, ack := range acks {
		switch types := int64(len(ack.Types)); {
		case ack.First < end || ack.Last < ack.First || ack.Last == never:
			return v, refusal.New(kerr.InvalidRequest, "the offsets %d to %d are out of order", ack.First, ack.Last)
		case types != 1 && types != ack.Last-ack.First+1:
			return v, refusal.New(kerr.InvalidRequest, "the offsets %d to %d have %d acknowledge types", ack.First, ack.Last, types)
		}
		for i, code := range ack.Types {
			if verdict(code) < lowest || verdict(code) > highest {
				return v, refusal.New(kerr.InvalidRequest, "this request cannot have the acknowledge type %d", code)
			}
			if offset := ack.First + int64(i); i == 0 || code != ack.Types[i-1] {
				if i > 0 {
					v.cuts[len(v.cuts)-1].end = offset
				}
				v.cuts, v.of = append(v.cuts, extent{offset, ack.Last + 1}), append(v.of, verdict(code))
			}
		}
		end = ack.Last + 1
	}
	return v, nil
}

// acknowledge carries out all of a session's verdicts, or none. Kafka confirms those that lie before the
// window's start. They are refused here, since their records may have gone to another member, or died.
func (w *window) acknowledge(holder uint64, v verdicts, d *config.Delivery, nowMs int64) error {
	if !d.Renew && slices.Contains(v.of, renew) {
		return refusal.New(kerr.InvalidRecordState, "share.renew.acknowledge.enable is false for the group")
	}
	for _, cut := range v.cuts {
		if cut.end > w.end && len(w.spans) > 0 {
			return refusal.New(kerr.InvalidRequest, "offset %d has not been delivered", cut.end-1)
		}
		offset := cut.first
		for _, s := range w.from(offset) {
			if offset >= cut.end || s.first > offset || s.phase != locked || s.holder != holder {
				break
			}
			offset = s.end
		}
		if offset < cut.end {
			return refusal.New(kerr.InvalidRecordState, "the member does not hold offset %d", offset)
		}
	}
	w.rewrite(v.cuts, func(s *span, cut int) {
		switch v.of[cut] {
		case release:
			w.fail(s, d, nowMs)
		case reject:
			w.giveUp(s, rejected, d)
		case renew:
			s.dueMs = dueAfter(nowMs, d.LockDuration)
		default:
			s.phase = finished
		}
	})
	return nil
}

// leave ends a session's locks as failed deliveries, since a record may be why its member has gone. But one
// that says goodbye mostly leaves what it has fetched ahead, so that gets no back-off.
func (w *window) leave(holder uint64, orderly bool, d *config.Delivery, nowMs int64) {
	w.each(func(s *span) {
		if s.phase == locked && s.holder == holder {
			if w.fail(s, d, nowMs); orderly {
				s.dueMs = 0
			}
		}
	})
}

func (w *window) holds(holder uint64) bool {
	return slices.ContainsFunc(w.spans, func(s span) bool { return s.phase == locked && s.holder == holder })
}
