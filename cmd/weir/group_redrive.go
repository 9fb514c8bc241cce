package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/internal/config"
)

// A redriver is the sink for a dead-letter topic. It has one group take the records that the letters name again.
type redriver struct {
	ctx     context.Context
	flags   *clientFlags
	client  *kgo.Client
	group   string
	dryRun  bool
	letters kadm.TopicDetail
	sources []*redriveSource
	byName  map[partitionName]*redriveSource
}

// A redriveSource is a partition that the group reads.
type redriveSource struct {
	partitionName
	Sent int `json:"sent"`
	// Gone counts the letters whose records retention has deleted.
	Gone int `json:"gone"`

	id        share.Partition
	bookmarks share.Bookmarks
	seen      map[int64]bool // a failover may write a record's letter twice
	batch     share.Redrive  // what is yet to be sent
	offsets   []int64
}

func groupRedriveCommand(flags *clientFlags) *cobra.Command {
	r := redriver{flags: flags, byName: map[partitionName]*redriveSource{}}
	cmd := &cobra.Command{
		Use:   "redrive GROUP",
		Short: "Have a share group take its dead letters again",
		Long: `Have a share group take the records in its dead-letter topic again, with their attempts reset.

The records are delivered from where they lie, so no other group sees them twice. The broker notes which
letters have been sent back, so each goes once however often this is run or interrupted. Workers may be running.`,
		Example: "  weir group redrive workers --dry-run\n  weir group redrive workers",
		Args:    withUsage(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			r.ctx, r.group = cmd.Context(), args[0]
			err := r.run()
			done, rows, gone := []*redriveSource{}, [][]string{{"TOPIC", "PARTITION", "SENT", "GONE"}}, 0
			for _, s := range r.sources {
				if s.Sent+s.Gone > 0 {
					done, rows, gone = append(done, s), append(rows, cells(s.Topic, s.Partition, s.Sent, s.Gone)), gone+s.Gone
				}
			}
			if err != nil && len(done) == 0 {
				return err
			}
			if err == nil && gone > 0 {
				err = fmt.Errorf("%d letters name records that have been deleted: weir consume %s --json shows what is left of them", gone, r.letters.Topic)
			}
			return cmp.Or(printResult(cmd.OutOrStdout(), flags.json, done, rows), err)
		},
	}
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "Count the letters, and send none")
	return cmd
}

func (r *redriver) run() (err error) {
	var spans map[int32]span
	reader := consumer{flags: r.flags, left: math.MaxUint64, toEnd: true}
	if err := r.flags.admin(r.ctx, func(ctx context.Context, client *kgo.Client, admin *kadm.Client) (err error) {
		if err = r.prepare(ctx, client, admin); err == nil {
			reader.topic = r.letters.Topic
			spans, err = reader.readable(ctx, admin)
		}
		return err
	}); err != nil {
		return err
	}
	if r.client, err = r.flags.connect(r.ctx); err != nil {
		return err
	}
	defer r.client.Close()
	return reader.read(r.ctx, spans, r)
}

func (r *redriver) prepare(ctx context.Context, client *kgo.Client, admin *kadm.Client) error {
	if g, err := findGroup(ctx, admin, r.group); err != nil {
		return groupError(r.group, err)
	} else if g.Protocol != shareKind {
		return fmt.Errorf("%q is a consumer group, and only share groups have dead letters", r.group)
	}
	settings, err := groupSettings(ctx, client, r.group)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(settings, func(s kadm.Config) bool { return s.Key == config.DeadLetterTopicSetting && s.MaybeValue() != "" })
	if i < 0 {
		return fmt.Errorf("group %q keeps no dead letters: give it %s with weir group alter", r.group, config.DeadLetterTopicSetting)
	}
	topic := settings[i].MaybeValue()
	topics, err := admin.ListTopics(ctx, topic)
	if r.letters = topics[topic]; cmp.Or(err, r.letters.Err) != nil {
		return topicError(topic, cmp.Or(err, r.letters.Err))
	}
	positions, err := sharePositions(ctx, client, r.group)
	for _, p := range positions {
		s := &redriveSource{partitionName: partitionName{p.Topic, p.Partition}, id: p.id, bookmarks: p.bookmarks, seen: map[int64]bool{}}
		r.sources, r.byName[s.partitionName] = append(r.sources, s), s
	}
	return err
}

// add passes over what is no letter of this group's, and the letters that have been sent back.
func (r *redriver) add(_ *kgo.FetchPartition, letter *kgo.Record) error {
	group, name, offset, ok := parseLetter(letter)
	s, in := r.byName[name], share.Partition{Topic: r.letters.ID, Index: letter.Partition}
	if !ok || group != r.group || s == nil || letter.Offset < s.bookmarks.In(in) {
		return nil
	}
	if s.batch.Letters != in || len(s.offsets) >= maxRedriveBatch {
		if err := r.send(s); err != nil {
			return err
		}
	}
	s.batch = share.Redrive{From: s.bookmarks.In(in), Bookmark: share.Bookmark{Letters: in, End: letter.Offset + 1}}
	if !s.seen[offset] {
		s.seen[offset], s.offsets = true, append(s.offsets, offset)
	}
	return nil
}

func (r *redriver) flush() error {
	for _, s := range r.sources {
		if err := r.send(s); err != nil {
			return err
		}
	}
	return nil
}

func (r *redriver) send(s *redriveSource) error {
	if s.batch == (share.Redrive{}) {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, r.flags.timeout)
	defer cancel()
	if !r.dryRun {
		switch err := askLeader(ctx, r.client, s.partitionName, share.RedriveRequest(r.group, s.id, s.batch, s.offsets)); {
		case errors.Is(err, kerr.ThrottlingQuotaExceeded):
			return fmt.Errorf("%d records of a partition wait already: run this again once the workers have caught up", share.MaxWaiting)
		case errors.Is(err, kerr.InvalidRecordState):
			return errors.New("another redrive of the group is under way: run this again once it has ended")
		case err != nil:
			return groupError(r.group, err)
		}
	}
	spans, err := listSpans(ctx, kadm.NewClient(r.client), s.Topic)
	for _, offset := range s.offsets {
		if offset < spans[s.Partition].start {
			s.Gone++
		} else {
			s.Sent++
		}
	}
	s.bookmarks, s.batch, s.offsets = s.bookmarks.With(s.batch.Bookmark), share.Redrive{}, nil
	return err
}
