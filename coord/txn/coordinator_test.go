package txn

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/machine/machinetest"
	"github.com/weir-mq/weir/internal/config"
)

// emptyCluster has no partitions, so every marker counts as written at once.
type emptyCluster struct{ Cluster }

func (emptyCluster) NewProducerID(context.Context) (int64, error) { return 1, nil }
func (emptyCluster) Leader(Partition) (int32, bool)               { return 0, false }

func TestACoordinatorThatMayBeReplacedNeitherConfirmsNorFences(t *testing.T) {
	want := func(got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Fatalf("got error %v, want %v", got, want)
		}
	}
	ctx, log := t.Context(), machinetest.NewTopic(t)
	c := New(&config.TransactionSettings{MaxTimeout: time.Hour, IDExpiration: time.Hour, ExpiryInterval: time.Hour, MaxStateBytes: 1 << 20},
		emptyCluster{}, slog.New(slog.DiscardHandler))
	defer c.Close()
	c.Follow(log.Replicas())
	p, err := NoProducer, error(kerr.CoordinatorLoadInProgress)
	for errors.Is(err, kerr.CoordinatorLoadInProgress) {
		p, err = c.Init(ctx, "id", 600_000, NoProducer)
	}
	want(err, nil)
	commit := func(p Producer) (err error) {
		for err = kerr.ConcurrentTransactions; errors.Is(err, kerr.ConcurrentTransactions); {
			c.End(machine.Caller{Context: ctx, MayBlock: true}, "id", p, true, KeepsEpoch, func(_ Producer, got error) { err = got })
		}
		return err
	}
	later := Producer{p.ID, p.Epoch + 1}
	want(c.Add(ctx, "id", p, []Partition{{"orders", 0}}, KeepsEpoch), nil)
	want(commit(p), nil)
	want(commit(p), nil)
	want(commit(later), kerr.ProducerFenced)

	// Another coordinator may have opened a second transaction by now, or given out the next epoch.
	log.LoseTouch(false)
	want(commit(p), kerr.CoordinatorNotAvailable)
	want(commit(later), kerr.CoordinatorNotAvailable)
	_, err = c.Verify(ctx, "id", later)
	want(err, kerr.CoordinatorNotAvailable)
}
