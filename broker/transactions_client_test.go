package broker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
)

// transactionProtocols are the client's options for before and after KIP-890.
var transactionProtocols = map[string]kgo.Opt{"old": kgo.MaxVersions(kversion.V3_5_0()), "new": kgo.MaxVersions(kversion.Tip())}

func TestClientsTransactWhileBrokersStop(t *testing.T) {
	const producers, rounds, perRound = 4, 4, 6
	for name, protocol := range transactionProtocols {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			c := startCluster(t, 3, "transaction.state.log.num.partitions=3", "controlled.shutdown.enable=false")
			c.createAssigned("t", [][]int32{{1, 2, 3}, {2, 3, 1}, {3, 1, 2}})
			var clients []*kgo.Client
			for i := range producers {
				clients = append(clients, kgoClient(t, c.addrs(), protocol, kgo.TransactionalID(strconv.Itoa(i))))
			}

			var want []string
			for round := range int32(rounds) {
				var running sync.WaitGroup
				for i, cl := range clients {
					for n := 0; n < perRound; n += 2 {
						want = append(want, fmt.Sprint(round, i, n))
					}
					running.Go(func() {
						for n := range perRound {
							if err := transact(ctx, cl, "t", 3, fmt.Sprint(round, i, n), n%2 == 0); err != nil {
								t.Errorf("producer %d, round %d: %v", i, round, err)
								return
							}
						}
					})
				}
				if round > 0 {
					c.restart(round)
				}
				running.Wait()
				c.awaitInSync()
			}
			// Once each producer's next transaction has begun, its earlier markers are all written.
			for _, cl := range clients {
				must(t, transact(ctx, cl, "t", 3, "aborted", false))
			}
			must(t, transact(ctx, clients[0], "t", 3, "end", true))
			for _, got := range committedValues(ctx, t, c.addrs(), "t", 3) {
				slices.Sort(got)
				wantEqual(t, "committed values", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
			}
		})
	}
}

func TestClientIsFencedByItsSuccessor(t *testing.T) {
	for name, protocol := range transactionProtocols {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			b := start(t, smallStateTopics...)
			tp, addrs := newTopic(dial(t, b), 1), []string{b.Addr()}
			zombie := kgoClient(t, addrs, protocol, kgo.TransactionalID("txn"))
			must(t, transact(ctx, zombie, tp.name, 1, "first", true))
			_, epoch, err := zombie.ProducerID(ctx)
			must(t, err)
			wantEqual(t, "the epoch has risen", epoch > 0, name == "new")
			must(t, zombie.BeginTransaction())
			must(t, zombie.ProduceSync(ctx, &kgo.Record{Topic: tp.name, Value: []byte("zombie")}).FirstErr())

			must(t, transact(ctx, kgoClient(t, addrs, protocol, kgo.TransactionalID("txn")), tp.name, 1, "end", true))
			if err := zombie.EndTransaction(ctx, kgo.TryCommit); !errors.Is(err, kerr.ProducerFenced) {
				t.Errorf("the zombie's commit got %v", err)
			}
			wantEqual(t, "committed values", fmt.Sprint(committedValues(ctx, t, addrs, tp.name, 1)), "[[first]]")
		})
	}
}

// BenchmarkTransaction times one producer's transactions of one record, which wait for four syncs each.
func BenchmarkTransaction(b *testing.B) {
	for name, protocol := range transactionProtocols {
		b.Run(name, func(b *testing.B) {
			node := start(b, "log.journal.bytes=67108864")
			tp := newTopic(dial(b, node), 1)
			cl := kgoClient(b, []string{node.Addr()}, protocol, kgo.TransactionalID("txn"))
			must(b, transact(b.Context(), cl, tp.name, 1, "warm", true))
			for b.Loop() {
				must(b, transact(b.Context(), cl, tp.name, 1, "value", true))
			}
		})
	}
}
