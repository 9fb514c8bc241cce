package share

import (
	"slices"
	"testing"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/wire/record"
)

func TestSurveySkipsALeadingGapAndAbortedTransactions(t *testing.T) {
	const base = 1_000_000
	r := reading{extent: extent{5, base}}
	add := func(batch record.Batch) {
		batch.SetBaseOffset(r.end)
		r.piece.Bytes, r.end = append(r.piece.Bytes, batch...), batch.LastOffset()+1
	}
	written := func(producer int64) record.Batch {
		return record.Build(record.BuildOptions{Transactional: true, Producer: &record.Producer{ID: producer}}, record.Record{}, record.Record{})
	}
	for _, batch := range []record.Batch{
		written(1), written(2), record.Marker{ProducerID: 1}.Batch(0), written(1), record.Marker{ProducerID: 2, Commit: true}.Batch(0), written(2),
	} {
		add(batch)
	}
	err := r.survey([]engine.AbortedTxn{{ProducerID: 1, FirstOffset: 2}, {ProducerID: 2, FirstOffset: base + 8}})
	if want := []extent{{5, base}, {base, base + 2}, {base + 4, base + 5}, {base + 8, base + 10}}; err != nil || !slices.Equal(r.skipped, want) {
		t.Errorf("skipped %v, want %v: %v", r.skipped, want, err)
	}
}
