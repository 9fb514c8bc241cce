//go:build e2e && linux

package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// lasting is the soak's one topic that stays, and is kept small by retention.
const lasting = "lasting"

// errIDExpired ends a visit early. It is no fault of a broker's if the machine has stalled for as long as an id lasts.
var errIDExpired = errors.New("the transactional id has expired")

// visit is the soak's unit of coming and going: a topic, producers, a group and connections, all under
// names that never come again. Some clean up after themselves, and some leave that to expiry.
func visit(ctx context.Context, seeds []string, n int) error {
	name := fmt.Sprint("visit", n)
	var clients []*kgo.Client
	defer func() {
		for _, client := range clients {
			client.Close()
		}
	}()
	connect := func(opts ...kgo.Opt) (*kgo.Client, error) {
		client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(seeds...), kgo.MetadataMinAge(10*time.Millisecond),
			kgo.ProducerLinger(0), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))...)
		if err == nil {
			clients = append(clients, client)
		}
		return client, err
	}

	plain, err := connect()
	if err != nil {
		return err
	}
	admin := kadm.NewClient(plain)
	if _, err := admin.CreateTopic(ctx, 2, 3, nil, name); err != nil {
		return err
	}
	if err := plain.ProduceSync(ctx, visitRecords(name)...).FirstErr(); err != nil {
		return err
	}

	transactor, err := connect(kgo.TransactionalID(name))
	if err != nil {
		return err
	}
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		err := errors.Join(transactor.BeginTransaction(), transactor.ProduceSync(ctx, visitRecords(name)...).FirstErr(), transactor.EndTransaction(ctx, end))
		if errors.Is(err, kerr.InvalidProducerIDMapping) {
			_, err = admin.DeleteTopic(ctx, name)
			return cmp.Or(err, errIDExpired)
		} else if err != nil {
			return err
		}
	}

	opts := []kgo.Opt{kgo.ConsumerGroup(name), kgo.ConsumeTopics(name), kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(kgo.ReadCommitted())}
	if n%2 == 0 {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	member, err := connect(opts...)
	if err != nil {
		return err
	}
	for left := 2 * visitSize; left > 0; {
		fetches := member.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		left -= fetches.NumRecords()
	}
	if err := errors.Join(member.CommitUncommittedOffsets(ctx), member.LeaveGroupContext(ctx)); err != nil {
		return err
	}
	if n%4 < 2 {
		if _, err := admin.DeleteGroup(ctx, name); err != nil {
			return err
		}
	}
	_, err = admin.DeleteTopic(ctx, name)
	return errors.Join(err, hangUp(seeds[n%len(seeds)]))
}

const visitSize = 10

// visitRecords are visitSize records for a topic, and as many for the lasting one.
func visitRecords(topic string) (records []*kgo.Record) {
	for i := range visitSize {
		key, value := fmt.Append(nil, i), noise[:100<<i]
		records = append(records, &kgo.Record{Topic: topic, Key: key, Value: value}, &kgo.Record{Topic: lasting, Key: key, Value: value})
	}
	return records
}

// hangUp leaves in the middle of a request.
func hangUp(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	_, err = conn.Write([]byte{0, 1, 0, 0, 0, 0})
	return errors.Join(err, conn.Close())
}

func createLasting(ctx context.Context, seeds []string) error {
	return withAdmin(seeds, func(admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, 3, 3, map[string]*string{"retention.ms": new("1000")}, lasting)
		return err
	})
}

func checkExpired(ctx context.Context, seeds []string) error {
	return withAdmin(seeds, func(admin *kadm.Client) error {
		starts, err := admin.ListStartOffsets(ctx, lasting)
		if err == nil && starts[lasting][0].Offset <= 0 {
			err = errors.New(lasting + " still has its first record")
		}
		return err
	})
}

func withAdmin(seeds []string, use func(*kadm.Client) error) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(seeds...))
	if err != nil {
		return err
	}
	defer admin.Close()
	return use(admin)
}
