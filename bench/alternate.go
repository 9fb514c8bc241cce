package bench

import (
	"context"
	"errors"
)

// Alternate is Produce for two loads that take turns, each turn as long as its load's Duration. Two turns
// in a row meet a noisy machine in much the same state, so many such pairs show a difference that
// long runs would hide. The loads also take turns at going first.
func Alternate(ctx context.Context, a, b Load, pairs int) ([][2]Result, error) {
	results := make([][2]Result, pairs)
	err := withTurns(ctx, a, func(first turn) error {
		return withTurns(ctx, b, func(second turn) (err error) {
			turns := [2]turn{first, second}
			for i := 0; err == nil && i < 2*pairs; i++ {
				pair, side := i/2, (i+i/2)%2
				results[pair][side], err = turns[side]()
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// A turn floods a topic once more, over the same connections.
type turn func() (Result, error)

// withTurns checks the topic as Produce does, once all turns are over.
func withTurns(ctx context.Context, load Load, use func(turn) error) error {
	_, err := withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		t.primed = true
		producers, err := t.readyProducers(ctx)
		if err == nil {
			err = use(func() (Result, error) { return t.floodWith(producers) })
		}
		if err != nil {
			return Result{}, err
		}
		ends, err := t.offsets(ctx, t.admin.ListEndOffsets)
		if err := errors.Join(err, checkEnds(ends, acknowledged(producers))); err != nil {
			return Result{}, err
		}
		return Result{}, t.readBack(ctx, ends)
	})
	return err
}
