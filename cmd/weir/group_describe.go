package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

type groupDescription struct {
	Group      string          `json:"group"`
	State      string          `json:"state"`
	Protocol   string          `json:"protocol"`
	Lag        int64           `json:"lag"`
	Members    []groupMember   `json:"members"`
	Partitions []groupPosition `json:"partitions"`
}

type groupMember struct {
	ID       string `json:"id"`
	ClientID string `json:"client_id"`
	Host     string `json:"host"`

	assigned kadm.TopicsSet
}

type groupPosition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Committed is -1 if the group has no offset there. Lag then counts from the start.
	Committed int64  `json:"committed"`
	End       int64  `json:"end"`
	Lag       int64  `json:"lag"`
	Member    string `json:"member,omitempty"`
}

func groupDescribeCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "describe GROUP",
		Short:   "Show a group's members, offsets and lag",
		Example: "  weir group describe billing",
		Args:    withUsage(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
				d := groupDescription{Group: args[0], Members: []groupMember{}, Partitions: []groupPosition{}}
				if err := groupError(d.Group, d.loadMembers(ctx, admin)); err != nil {
					return err
				}
				if err := d.loadPositions(ctx, admin); err != nil {
					return err
				}
				return printResult(cmd.OutOrStdout(), flags.json, d, d.rows())
			})
		},
	}
}

// loadMembers asks as for a classic group, and if there is none, as for one of KIP-848.
func (d *groupDescription) loadMembers(ctx context.Context, admin *kadm.Client) error {
	classics, err := admin.DescribeGroups(ctx, d.Group)
	classic := classics[d.Group]
	if err = cmp.Or(err, classic.Err); err == nil && classic.State != "Dead" {
		d.State, d.Protocol = classic.State, "classic"
		for _, m := range classic.Members {
			member := groupMember{ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost}
			if assignment, ok := m.Assigned.AsConsumer(); ok {
				for _, t := range assignment.Topics {
					member.assigned.Add(t.Topic, t.Partitions...)
				}
			}
			d.Members = append(d.Members, member)
		}
		return nil
	} else if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}

	groups, err := admin.DescribeConsumerGroups(ctx, d.Group)
	g := groups[d.Group]
	d.State, d.Protocol = g.State, "consumer"
	for _, m := range g.Members {
		d.Members = append(d.Members, groupMember{m.MemberID, m.ClientID, m.ClientHost, m.Assignment})
	}
	return cmp.Or(err, g.Err)
}

// loadPositions covers every partition that the group has an offset in or is assigned.
func (d *groupDescription) loadPositions(ctx context.Context, admin *kadm.Client) error {
	committed, err := committedOffsets(ctx, admin, d.Group)
	if err != nil {
		return err
	}
	partitions := committed.TopicsSet()
	for _, m := range d.Members {
		m.assigned.Each(func(topic string, partition int32) { partitions.Add(topic, partition) })
	}
	for _, t := range partitions.Sorted() {
		spans, err := listSpans(ctx, admin, t.Topic)
		if err != nil {
			return err
		}
		for _, partition := range t.Partitions {
			s := spans[partition]
			p := groupPosition{Topic: t.Topic, Partition: partition, Committed: committedAt(committed, t.Topic, partition), End: s.end}
			p.Lag = max(s.end-max(p.Committed, s.start), 0)
			for _, m := range d.Members {
				if m.assigned.Lookup(t.Topic, partition) {
					p.Member = m.ID
				}
			}
			d.Lag, d.Partitions = d.Lag+p.Lag, append(d.Partitions, p)
		}
	}
	return nil
}

func (d *groupDescription) rows() [][]string {
	rows := [][]string{{"Group", d.Group}, {"State", d.State}, {"Protocol", d.Protocol}, cells("Lag", d.Lag)}
	if len(d.Members) > 0 {
		rows = append(rows, nil, []string{"MEMBER", "CLIENT", "HOST"})
	}
	for _, m := range d.Members {
		rows = append(rows, []string{m.ID, m.ClientID, m.Host})
	}
	rows = append(rows, nil, []string{"TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"})
	for _, p := range d.Partitions {
		rows = append(rows, cells(p.Topic, p.Partition, offsetText(p.Committed), p.End, p.Lag, cmp.Or(p.Member, "-")))
	}
	return rows
}
