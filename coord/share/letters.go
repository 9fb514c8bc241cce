package share

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire/record"
)

// The headers of a dead letter, as KIP-1191 names them. Their values are text.
const (
	HeaderTopic         = "__dlq.errors.topic"
	HeaderPartition     = "__dlq.errors.partition"
	HeaderOffset        = "__dlq.errors.offset"
	HeaderGroup         = "__dlq.errors.group"
	HeaderDeliveryCount = "__dlq.errors.delivery.count"
	HeaderMessage       = "__dlq.errors.message"
)

const (
	// enableSetting is how a topic agrees to take dead letters.
	enableSetting = "errors.deadletterqueue.group.enable"
	// maxLetters, and maxLetterBytes unless one letter is larger, bound a batch of dead letters.
	maxLetters, maxLetterBytes = 1000, 1 << 20
	// largestLetter fits in a message to another broker.
	largestLetter = 8 << 20
	// letterOverhead is more than a letter takes beside its key, its value and the names of its topic and group.
	letterOverhead = 320
	maxPostDelay   = 2 * time.Second
)

// causes are in Kafka's words, which programs compare.
var causes = map[phase]string{rejected: "Offset rejected by client.", exhausted: "Offset delivery count exceeded the threshold."}

// post writes dead letters for as many of the spans as fit in one batch, and then finishes those. It gives up
// only when the queue is dropped. The save that follows starts on the rest.
func (q *queue) post(spans []span) {
	complaints := rate.Sometimes{Interval: time.Minute}
	for delay := minRetryDelay; ; delay = min(2*delay, maxPostDelay) {
		p, err := q.tryPost(spans)
		if err == nil {
			q.edit(func(w *window) {
				w.posted(p.done, p.dead)
				q.posting = false
			})
			q.save()
			return
		}
		if !kerr.IsRetriable(err) || delay == maxPostDelay {
			complaints.Do(func() {
				q.service.log.Error("cannot write dead letters, so their records wait", "group", q.id, "partition", q.partition.Name(), "error", err)
			})
		}
		q.edit(func(w *window) { w.changes++ }) // only a save finds out that the group has been reset or deleted
		q.save()
		if !pause.For(q.ctx, delay) {
			return
		}
	}
}

// A parcel is a batch of dead letters in the making.
type parcel struct {
	*queue
	copies bool
	limit  int // of the batch's bytes

	records []record.Record
	bytes   int
	done    []extent // the offsets that it settles
	dead    int64    // how many of them had a record
}

func (q *queue) tryPost(spans []span) (*parcel, error) {
	s, settings := q.service, q.delivery().DeadLetters
	p := &parcel{queue: q, copies: settings.CopyRecord, bytes: record.HeaderSize}
	// The group may no longer want letters. Nor does a letter get one, or they could breed for ever.
	if settings.Topic == "" || settings.Topic == q.partition.Name().Topic {
		for _, sp := range spans {
			p.done, p.dead = append(p.done, sp.extent), p.dead+sp.size()
		}
		return p, nil
	}
	if !strings.HasPrefix(settings.Topic, settings.Prefix) {
		return nil, fmt.Errorf("the name %s does not start with errors.deadletterqueue.topic.name.prefix (%s)", settings.Topic, settings.Prefix)
	}
	if s.image.Load().Topic(settings.Topic) == nil && settings.AutoCreate {
		if err := s.cluster.CreateTopic(settings.Topic, config.Values{enableSetting: "true"}); err != nil {
			return nil, fmt.Errorf("create %s: %w", settings.Topic, err)
		}
	}
	im := s.image.Load()
	t := im.Topic(settings.Topic)
	if t == nil {
		return nil, fmt.Errorf("the topic %s does not exist: create it with %s=true", settings.Topic, enableSetting)
	}
	to := Partition{t.ID, q.name.Index % int32(len(t.Partitions))}
	leader := t.Partitions[to.Index].Leader
	topic := s.settings.Topic(im.BrokerSettings(leader), t.Settings)
	p.limit = int(min(topic.MaxMessageBytes, topic.SegmentBytes, largestLetter))
	if err := p.fill(spans); err != nil || len(p.records) == 0 {
		return p, err
	}
	ctx, cancel := context.WithTimeout(q.ctx, askTimeout)
	defer cancel()
	_, err := s.ask(ctx, leader, &message{Letters: &letters{to, record.Build(record.BuildOptions{}, p.records...)}})
	return p, err
}

// fill reads the log even if no record is to be copied, since a marker or a gap gets no letter.
func (p *parcel) fill(spans []span) error {
	p.service.filling <- struct{}{}
	defer func() { <-p.service.filling }()
	var data []byte
	for full := false; len(spans) > 0 && !full; {
		first, watch := spans[0].first, replication.Watch{Notify: func() {}}
		fetched, err := p.partition.Fetch(replication.Fetch{
			Offset: first, Enough: spans[0].end, KnownEpoch: engine.NoEpoch, LastEpoch: engine.NoEpoch, MaxBytes: maxLetterBytes, AtLeastOne: true, MayBlock: true,
		}, &watch)
		watch.Cancel()
		reached := fetched.End
		switch {
		case errors.Is(err, engine.ErrOutOfRange) && first < fetched.LogStart: // the letter can only say which it was
			reached, err = first+1, nil
			if full = !p.add(&spans[0], record.Record{Offset: first}); full {
				reached = first
			}
		case err == nil && fetched.Length == 0 && first < fetched.HighWatermark:
			reached = fetched.HighWatermark
		case err == nil && fetched.Length == 0:
			err = kerr.OffsetNotAvailable // they have yet to commit under this leader
		case err == nil:
			if data, err = fetched.AppendTo(data[:0]); err == nil {
				reached, err = p.addAll(spans, data, reached)
			}
			full = reached < fetched.End
		}
		if err != nil {
			return err
		}
		for len(spans) > 0 && spans[0].first < reached {
			p.done = append(p.done, extent{spans[0].first, min(spans[0].end, reached)})
			if spans[0].end > reached {
				spans = append([]span{{extent{reached, spans[0].end}, spans[0].standing}}, spans[1:]...)
			} else {
				spans = spans[1:]
			}
		}
	}
	return nil
}

// addAll adds the spans' records from batches that lie below end, and returns the offset that it has got to.
func (p *parcel) addAll(spans []span, data []byte, end int64) (reached int64, err error) {
	for len(data) > 0 {
		var batch record.Batch
		if batch, data, err = record.Split(data); err == nil {
			err = batch.CheckCRC()
		}
		if err != nil {
			return 0, err
		}
		for r, err := range batch.Records() {
			if err != nil {
				return 0, err
			}
			for len(spans) > 0 && spans[0].end <= r.Offset {
				spans = spans[1:]
			}
			if len(spans) > 0 && spans[0].first <= r.Offset && !batch.IsControl() && !p.add(&spans[0], r) {
				return r.Offset, nil
			}
		}
	}
	return end, nil
}

// add returns false if the letter has to wait for the next batch. A record that no batch could hold is not copied.
func (p *parcel) add(of *span, r record.Record) bool {
	topic, letter := p.partition.Name().Topic, record.Record{Timestamp: time.Now().UnixMilli()}
	size := letterOverhead + len(topic) + len(p.id)
	if copied := size + len(r.Key) + len(r.Value); p.copies && record.HeaderSize+copied <= p.limit {
		size, letter.Key, letter.Value = copied, bytes.Clone(r.Key), bytes.Clone(r.Value)
	}
	if len(p.records) > 0 && p.bytes+size > min(p.limit, maxLetterBytes) {
		return false
	}
	letter.Headers = []record.Header{
		{Key: HeaderTopic, Value: []byte(topic)},
		{Key: HeaderPartition, Value: strconv.AppendInt(nil, int64(p.name.Index), 10)},
		{Key: HeaderOffset, Value: strconv.AppendInt(nil, r.Offset, 10)},
		{Key: HeaderGroup, Value: []byte(p.id)},
		{Key: HeaderDeliveryCount, Value: strconv.AppendInt(nil, int64(of.count), 10)},
		{Key: HeaderMessage, Value: []byte(causes[of.phase])},
	}
	p.records, p.bytes, p.dead = append(p.records, letter), p.bytes+size, p.dead+1
	return true
}
