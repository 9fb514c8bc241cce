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

// A groupHeading is what groups of all types have.
type groupHeading struct {
	Group    string        `json:"group"`
	State    string        `json:"state"`
	Protocol string        `json:"protocol"`
	Members  []groupMember `json:"members"`
}

type groupDescription struct {
	groupHeading
	Lag        int64           `json:"lag"`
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
		Use:   "describe GROUP",
		Short: "Show a group's members, offsets and lag",
		Long: `Show a group's members, offsets and lag.

A share group also has records in flight (with a worker), waiting (to be delivered again) and dead
(rejected or out of attempts, and not sent back). Its lag counts all records that are not finished.`,
		Example: "  weir group describe billing\n  weir group describe workers --json",
		Args:    withUsage(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.admin(cmd.Context(), func(ctx context.Context, client *kgo.Client, admin *kadm.Client) error {
				heading, err := findGroup(ctx, admin, args[0])
				if err != nil {
					return groupError(args[0], err)
				}
				if heading.Protocol == shareKind {
					d := shareDescription{groupHeading: heading}
					if err := d.load(ctx, client); err != nil {
						return err
					}
					return printResult(cmd.OutOrStdout(), flags.json, d, d.rows())
				}
				d := groupDescription{groupHeading: heading, Partitions: []groupPosition{}}
				if err := d.loadPositions(ctx, admin); err != nil {
					return err
				}
				return printResult(cmd.OutOrStdout(), flags.json, d, d.rows())
			})
		},
	}
}

// findGroup asks for a group as each of the types in turn. Its Protocol is empty if there is an error.
func findGroup(ctx context.Context, admin *kadm.Client, name string) (_ groupHeading, err error) {
	for _, load := range []func(*groupHeading, context.Context, *kadm.Client) error{
		(*groupHeading).loadClassic, (*groupHeading).loadConsumer, (*groupHeading).loadShare,
	} {
		h := groupHeading{Group: name, Members: []groupMember{}}
		if err = load(&h, ctx, admin); err == nil {
			return h, nil
		} else if !errors.Is(err, kerr.GroupIDNotFound) {
			break
		}
	}
	return groupHeading{}, err
}

func (h *groupHeading) loadClassic(ctx context.Context, admin *kadm.Client) error {
	groups, err := admin.DescribeGroups(ctx, h.Group)
	g := groups[h.Group]
	h.State, h.Protocol = g.State, "classic"
	for _, m := range g.Members {
		member := groupMember{ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost}
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assignment.Topics {
				member.assigned.Add(t.Topic, t.Partitions...)
			}
		}
		h.Members = append(h.Members, member)
	}
	if g.State == "Dead" {
		return kerr.GroupIDNotFound
	}
	return cmp.Or(err, g.Err)
}

func (h *groupHeading) loadConsumer(ctx context.Context, admin *kadm.Client) error {
	groups, err := admin.DescribeConsumerGroups(ctx, h.Group)
	g := groups[h.Group]
	h.State, h.Protocol = g.State, "consumer"
	for _, m := range g.Members {
		h.Members = append(h.Members, groupMember{m.MemberID, m.ClientID, m.ClientHost, m.Assignment})
	}
	return cmp.Or(err, g.Err)
}

func (h *groupHeading) loadShare(ctx context.Context, admin *kadm.Client) error {
	groups, err := admin.DescribeShareGroups(ctx, h.Group)
	g := groups[h.Group]
	h.State, h.Protocol = g.GroupState, shareKind
	for _, m := range g.Members {
		h.Members = append(h.Members, groupMember{m.MemberID, m.ClientID, m.ClientHost, m.Assignment})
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

// rows puts the totals between the group and its members.
func (h *groupHeading) rows(totals ...[]string) [][]string {
	rows := append([][]string{{"Group", h.Group}, {"State", h.State}, {"Protocol", h.Protocol}}, totals...)
	if len(h.Members) > 0 {
		rows = append(rows, nil, []string{"MEMBER", "CLIENT", "HOST"})
	}
	for _, m := range h.Members {
		rows = append(rows, []string{m.ID, m.ClientID, m.Host})
	}
	return rows
}

func (d *groupDescription) rows() [][]string {
	rows := d.groupHeading.rows(cells("Lag", d.Lag))
	rows = append(rows, nil, []string{"TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"})
	for _, p := range d.Partitions {
		rows = append(rows, cells(p.Topic, p.Partition, offsetText(p.Committed), p.End, p.Lag, cmp.Or(p.Member, "-")))
	}
	return rows
}
