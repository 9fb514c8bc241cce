package compare

import (
	"context"
	"time"

	"github.com/weir-mq/weir/bench"
)

const (
	searchedRecords = 50_000_000
	// searchLeadIn outlasts the indexer's interval, so that a turn is timed with all work under way.
	searchLeadIn = 300 * time.Millisecond
	searchTurn   = 300 * time.Millisecond
	searchPairs  = 40 // of turns in a round, after one that does not count
)

var searchRows = []row{
	{
		name: "find", title: "The slowest of 200 lookups of a key, in 50 million records with `key.index`",
		durability: neitherSyncs, fresh: true, weirOnly: true, drive: lookUpKeys, load: shape(4, 4, 100, 16*kib),
		metric: figureOf("slowest", "ms"), goal: goal{limit: 50},
		more: []reading{
			{"The median lookup", figureOf("median", "ms"), goal{}},
			{"A lookup without the index", figureOf("scan", "ms"), goal{}},
			{"From the end of writing them at full speed until the index has caught up", figureOf("catch_up", "s"), goal{}},
		},
	},
	{
		name: "find-cost", title: "As `batches` with keys, beside indexing and unending lookups against neither: more time for a record",
		durability: neitherSyncs, fresh: true, weirOnly: true, drive: compareSearching, load: shape(4, 4, 100, 16*kib),
		metric: figureOf("time", "%"), goal: goal{limit: 10},
		more: []reading{marginOf("time_margin")},
	},
}

func lookUpKeys(ctx context.Context, s *side, load bench.Load) (sample, error) {
	if err := s.start(ctx, &load); err != nil {
		return sample{}, err
	}
	l, err := bench.Find(ctx, load, sized[int64](s, 50_000, searchedRecords), sized(s, 10, 200))
	if err != nil {
		return sample{}, err
	}
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	return sample{l.Result, map[string]float64{
		"slowest": ms(l.Indexed[len(l.Indexed)-1]), "median": ms(l.Indexed[len(l.Indexed)/2]), "scan": ms(l.Scan), "catch_up": l.CatchUp.Seconds(),
	}}, nil
}

// compareSearching has the two loads take turns, and turns at going first. Each has a new topic, whose
// files are gone before the next begins.
func compareSearching(ctx context.Context, s *side, load bench.Load) (sample, error) {
	if err := s.start(ctx, &load); err != nil {
		return sample{}, err
	}
	load.Duration = sized(s, searchTurn/20, searchTurn)
	pairs := make([][2]bench.Result, 1+sized(s, 1, searchPairs))
	for i := range 2 * len(pairs) {
		searching := (i + i/2) % 2
		result, err := bench.ProduceKeyed(ctx, load, sized(s, searchLeadIn/20, searchLeadIn), searching == 1)
		if pairs[i/2][searching] = result; err == nil {
			err = awaitRemoval(ctx, s.broker().DataDir)
		}
		if err != nil {
			return sample{}, err
		}
	}
	figures := map[string]float64{}
	figures["time"], figures["time_margin"] = costOf(pairs[1:], func(r bench.Result) float64 { return r.RecordsPerSecond })
	return sample{pairs[1][0], figures}, nil
}
