package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// endCheckInterval is how often a worker under -e asks whether its group has records left.
const endCheckInterval = 250 * time.Millisecond

// A worker is a consumer in a share group. It accepts a record only once that has been written out.
type worker struct {
	*consumer
	group string
	notes io.Writer
}

func (w worker) run(ctx context.Context, spans map[int32]span, out sink) error {
	if err := w.flags.admin(ctx, w.prepare); err != nil || w.left == 0 {
		return err
	}
	// It takes no record before it is ready for it, since one that it gives back has used up an attempt.
	options := []kgo.Opt{kgo.ConsumeTopics(w.topic), kgo.ShareGroup(w.group), kgo.ShareMaxRecordsStrict(), kgo.ShareAckCallback(w.noteRefusals)}
	if w.left != math.MaxUint64 {
		options = append(options, kgo.ShareMaxRecords(1))
	}
	client, err := w.flags.connect(ctx, options...)
	if err != nil {
		return err
	}
	defer client.Close() // which releases what has not been accepted
	polling, stop := untilSignal(ctx)
	defer stop()
	polling, finish := context.WithCancelCause(polling)
	defer finish(nil)
	if w.toEnd {
		go func() { finish(w.awaitEnd(polling, client, spans)) }()
	}
	for w.left > 0 && polling.Err() == nil {
		if err := w.deliver(ctx, client, client.PollRecords(polling, int(min(w.left, math.MaxInt32))), out); err != nil {
			return err
		}
	}
	if failed, ok := errors.AsType[endUnknown](context.Cause(polling)); ok {
		return failed
	}
	return nil
}

// prepare has a group that this worker is about to make read as consume does: committed records, from the start.
func (w worker) prepare(ctx context.Context, client *kgo.Client, admin *kadm.Client) error {
	switch found, err := findGroup(ctx, admin, w.group); {
	case found.Protocol == shareKind:
		return nil
	case err == nil:
		return fmt.Errorf("%q is a consumer group: read it with -g, or give --share another name", w.group)
	case !errors.Is(err, kerr.GroupIDNotFound):
		return groupError(w.group, err)
	}
	owner := settingsOwner{Group: &w.group}
	settings, err := owner.describe(ctx, client)
	var changes []kadm.AlterConfig
	for name, value := range map[string]string{"share.auto.offset.reset": "earliest", "share.isolation.level": "read_committed"} {
		if !slices.ContainsFunc(settings, func(s kadm.Config) bool { return s.Key == name && s.Source == kmsg.ConfigSourceGroupConfig }) {
			changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
		}
	}
	if err == nil && changes != nil {
		err = owner.alter(ctx, client, changes, false)
	}
	if errors.Is(err, kerr.GroupAuthorizationFailed) {
		_, err = fmt.Fprintf(w.notes, "weir: this user may not alter the new group %q, which unless it has been set up starts at the topic's end\n", w.group)
	}
	return err
}

func (w worker) deliver(ctx context.Context, client *kgo.Client, fetches kgo.Fetches, out sink) (err error) {
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		for i := 0; err == nil && i < len(p.Records); i++ {
			err = out.add(&p.FetchPartition, p.Records[i])
		}
	})
	if err != nil {
		return err
	}
	if err := out.flush(); err != nil {
		return err
	}
	w.left -= uint64(fetches.NumRecords())
	w.delivered.Add(int64(fetches.NumRecords()))
	client.MarkAcks(kgo.AckAccept)
	ctx, cancel := context.WithTimeout(ctx, w.flags.timeout)
	defer cancel()
	if client.FlushAcks(ctx) != nil {
		return fmt.Errorf("no answer within %v: the last records that were printed may be delivered again", w.flags.timeout)
	}
	for _, failed := range fetches.Errors() {
		if failed.Topic != "" {
			return topicError(failed.Topic, failed.Err)
		} else if !errors.Is(failed.Err, context.Canceled) {
			return groupError(w.group, failed.Err)
		}
	}
	return nil
}

func (w worker) noteRefusals(_ *kgo.Client, results kgo.ShareAckResults) {
	if err := results.Error(); err != nil {
		fmt.Fprintf(w.notes, "weir: some printed records could not be accepted, and may be delivered again: %s\n", printable(errorText(err)))
	}
}

// An endUnknown is why a worker cannot tell whether its group has records left.
type endUnknown struct{ error }

// awaitEnd returns once the group has finished all the records of the spans.
func (w worker) awaitEnd(ctx context.Context, client *kgo.Client, spans map[int32]span) error {
	for tick := time.Tick(endCheckInterval); ; {
		positions, err := sharePositions(ctx, client, w.group)
		if err != nil && ctx.Err() == nil {
			return endUnknown{err}
		}
		left := 0
		for partition, s := range spans {
			i := slices.IndexFunc(positions, func(p sharePosition) bool { return p.Topic == w.topic && p.Partition == partition })
			if !s.empty() && (i < 0 || positions[i].Start < s.end && positions[i].Lag != 0) {
				left++
			}
		}
		if left == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
	}
}
