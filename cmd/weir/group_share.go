package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/share"
)

// shareKind is the type of a share group.
const shareKind = "share"

// A sharePosition is how far a share group has got in a partition.
type sharePosition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Start is the first offset that is not finished. Lag is -1 if the partition's leader does not answer.
	Start int64 `json:"start"`
	shareCounts
	Members int `json:"members"`

	id        share.Partition
	bookmarks share.Bookmarks
}

type shareCounts struct {
	Lag      int64 `json:"lag"`
	InFlight int64 `json:"in_flight"`
	Waiting  int64 `json:"waiting"`
	Dead     int64 `json:"dead"`
}

type shareDescription struct {
	groupHeading
	shareCounts
	Partitions []sharePosition `json:"partitions"`
}

// sharePositions covers the partitions that a group has started on.
func sharePositions(ctx context.Context, client *kgo.Client, name string) ([]sharePosition, error) {
	req := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: name}}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, groupError(name, err)
	}
	positions := []sharePosition{}
	for _, g := range resp.Groups {
		err = cmp.Or(err, kerr.ErrorForCode(g.ErrorCode))
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				if err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode)); p.StartOffset < 0 {
					continue
				}
				counts, _ := share.CountsIn(&p.UnknownTags) // Kafka has none
				positions = append(positions, sharePosition{
					Topic: t.Topic, Partition: p.Partition, Start: p.StartOffset, shareCounts: shareCounts{p.Lag, counts.InFlight, counts.Waiting, counts.Dead},
					id: share.Partition{Topic: t.TopicID, Index: p.Partition}, bookmarks: share.BookmarksIn(&p.UnknownTags),
				})
			}
		}
	}
	slices.SortFunc(positions, func(a, b sharePosition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return positions, groupError(name, err)
}

func (d *shareDescription) load(ctx context.Context, client *kgo.Client) (err error) {
	d.Partitions, err = sharePositions(ctx, client, d.Group)
	for i := range d.Partitions {
		p := &d.Partitions[i]
		d.shareCounts = shareCounts{d.Lag + max(p.Lag, 0), d.InFlight + p.InFlight, d.Waiting + p.Waiting, d.Dead + p.Dead}
		for _, m := range d.Members {
			if m.assigned.Lookup(p.Topic, p.Partition) {
				p.Members++
			}
		}
	}
	return err
}

func (d *shareDescription) rows() [][]string {
	rows := d.groupHeading.rows(cells("Lag", d.Lag), cells("In flight", d.InFlight), cells("Waiting", d.Waiting), cells("Dead", d.Dead))
	rows = append(rows, nil, []string{"TOPIC", "PARTITION", "START", "LAG", "IN-FLIGHT", "WAITING", "DEAD", "MEMBERS"})
	for _, p := range d.Partitions {
		rows = append(rows, cells(p.Topic, p.Partition, p.Start, offsetText(p.Lag), p.InFlight, p.Waiting, p.Dead, p.Members))
	}
	return rows
}
