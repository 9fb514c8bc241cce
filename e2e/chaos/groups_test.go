//go:build e2e && linux

package chaos

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/pause"
)

func (a *actor) memberOptions(name, group string, more ...kgo.Opt) []kgo.Opt {
	return a.clientOptions(name, a.seeds, append([]kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(ledger.name),
		kgo.SessionTimeout(memberTimeout), kgo.RebalanceTimeout(memberTimeout), kgo.HeartbeatInterval(500 * time.Millisecond),
	}, more...)...)
}

// lifetime says whether a member is to stay. Members leave and come back, so groups also rebalance
// between faults. None leaves before it has done something, or a slow group would only ever rebalance.
func (a *actor) lifetime() func() bool {
	until, steps := time.Now().Add(between(a.random, 5*time.Second, 30*time.Second)), a.steps.Load()
	return func() bool { return a.working.Err() == nil && (time.Now().Before(until) || a.steps.Load() == steps) }
}

// noteCommits records the offsets that follow some records, as about to be committed.
func (a *actor) noteCommits(group, txn string, records []*kgo.Record) map[Partition]*Commit {
	commits := map[Partition]*Commit{}
	for _, r := range records {
		commits[partitionOf(r)] = &Commit{Partition: partitionOf(r), Group: group, Offset: r.Offset + 1, Txn: txn}
	}
	a.edit(func(h *History) {
		for _, commit := range commits {
			h.Commits = append(h.Commits, commit)
		}
	})
	return commits
}

// consuming is a member of a group that commits what it has read. It gives up no partition in between,
// so its commits never go back.
func consuming(group string, opts ...kgo.Opt) func(*actor) error {
	return func(a *actor) error {
		r := a.newReader(Pass{Reader: a.instance(), Group: group})
		client, err := kgo.NewClient(append(a.memberOptions(r.model.Reader, group, opts...), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
			kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) { r.restart(assigned) }))...)
		if err != nil {
			return err
		}
		defer client.CloseAllowingRebalance()
		for life := a.lifetime(); life(); pause.For(a.working, between(a.random, 0, 400*time.Millisecond)) {
			brief, cancel := context.WithTimeout(a.working, time.Second)
			records := a.poll(brief, client.PollFetches)
			if cancel(); len(records) > 0 {
				r.note(records)
				a.commitRead(client, group, records)
			}
			client.AllowRebalance()
		}
		return nil
	}
}

func (a *actor) commitRead(client *kgo.Client, group string, records []*kgo.Record) {
	commits := a.noteCommits(group, "", records)
	if err := client.CommitRecords(a.ctx, records...); err != nil {
		a.log.Printf("%s cannot commit: %v", a.name, err)
		return
	}
	a.steps.Add(1)
	a.edit(func(*History) {
		for _, commit := range commits {
			commit.Acked = a.now()
		}
	})
}

// lookingUp watches a group's committed offsets in the ledger.
func lookingUp(group string) func(*actor) error {
	return func(a *actor) error {
		admin, err := kadm.NewOptClient(a.clientOptions(a.instance(), a.seeds)...)
		if err != nil {
			return err
		}
		defer admin.Close()
		for ; a.working.Err() == nil; pause.For(a.working, 200*time.Millisecond) {
			asked := a.now()
			offsets, err := admin.FetchOffsets(a.working, group)
			if err != nil || offsets.Error() != nil {
				continue
			}
			a.steps.Add(1)
			for index := range ledger.partitions {
				lookup := Lookup{Partition{ledger.name, index}, group, -1, asked, a.now()}
				if committed, found := offsets.Lookup(ledger.name, index); found {
					lookup.Offset = committed.At
				}
				a.edit(func(h *History) { h.Lookups = append(h.Lookups, lookup) })
			}
		}
		return nil
	}
}
