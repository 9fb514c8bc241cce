//go:build e2e && linux

package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir-mq/weir/internal/pause"
)

// A schedule injects faults, and leaves the cluster healed. The seed decides all but how far it gets.
type schedule func(context.Context, *trial) error

// strike injects a fault with victims that the seed picks, and notes it.
func (tr *trial) strike(ctx context.Context, f fault) error {
	order := tr.random.Perm(len(tr.cluster.Brokers))
	b := blow{cluster: tr.cluster, ctx: ctx, random: tr.random}
	b.victim, b.peer, b.third = b.Brokers[order[0]], b.Brokers[order[1%len(order)]], b.Brokers[order[2%len(order)]]
	what := fmt.Sprintf("%s (victim %d, peer %d)", f.name, b.victim.ID, b.peer.ID)
	tr.edit(func(h *History) { h.Faults = append(h.Faults, Note{tr.now(), what}) })
	tr.log.Print(what)
	if err := f.inject(b); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func (tr *trial) heal(ctx context.Context) error {
	tr.log.Print("healing")
	defer tr.log.Print("healed")
	return tr.cluster.heal(ctx)
}

// mixed deals faults from a shuffled deck, so that each has its turn, in rounds of up to three that
// overlap. Rounds are short and long beside a session, a few outlast retention, and some begin while the
// cluster still recovers. A slow machine takes longer than the duration rather than deal too few.
func mixed(faults []fault, duration time.Duration) schedule {
	return func(ctx context.Context, tr *trial) error {
		var deck []fault
		next := func() fault {
			if len(deck) == 0 {
				deck = slices.Clone(faults)
				tr.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
			}
			return deck[0]
		}
		owed := max(5, int(duration/(6*time.Second))) // two minutes go through the whole deck
		for began := time.Now(); time.Since(began) < duration || owed > 0; {
			if next().opens || tr.random.IntN(2) == 0 {
				if err := tr.cluster.settle(ctx); err != nil {
					return err
				}
				tr.log.Print("settled")
			}
			pause.For(ctx, between(tr.random, 0, time.Second))
			for i, count := 0, 1+tr.random.IntN(3); i < count && (i == 0 || !next().opens); i++ {
				if err := tr.strike(ctx, next()); err != nil {
					return err
				}
				deck, owed = deck[1:], owed-1
				pause.For(ctx, between(tr.random, 0, sessionTimeout/2))
			}
			hold := between(tr.random, 0, 2*sessionTimeout)
			if tr.random.IntN(8) == 0 {
				hold += stream.Retention
			}
			pause.For(ctx, hold)
			if err := tr.heal(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// repeated injects one fault again and again, each time once all workloads are under way.
func repeated(f fault, times int, hold time.Duration) schedule {
	return func(ctx context.Context, tr *trial) error {
		for range times {
			if err := tr.awaitRecovery(ctx); err != nil {
				return err
			}
			pause.For(ctx, between(tr.random, 0, time.Second))
			if err := tr.strike(ctx, f); err != nil {
				return err
			}
			pause.For(ctx, hold)
			if err := tr.heal(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}
