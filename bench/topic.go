package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/pause"
)

// TopicPrefix starts the name of a topic that the Load does not name.
const TopicPrefix = "weir-bench-"

// topic is the topic that one run made, with what the run sends to it.
type topic struct {
	load    *Load
	name    string
	payload *payload
	client  *kgo.Client
	admin   *kadm.Client
	leaders map[string][]int32 // partitions, in order, by their leader's address
	// primed has each partition written to before the clock starts. Some brokers make its files with
	// the topic, and others at its first write.
	primed bool
}

// withTopic makes the load's topic, calls run, and removes the topic again. The context that run
// gets ends when it returns, which closes its connections.
func withTopic(ctx context.Context, load Load, run func(context.Context, *topic) (Result, error)) (_ Result, err error) {
	if err := load.check(); err != nil {
		return Result{}, err
	}
	client, err := load.newClient(kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryTimeout(5*time.Second))
	if err != nil {
		return Result{}, err
	}
	defer client.Close()
	t := &topic{load: &load, name: load.Topic, payload: newPayload(&load), client: client, admin: kadm.NewClient(client)}
	if t.name == "" {
		t.name = TopicPrefix + rand.Text()[:8]
	}
	if err := t.create(ctx); err != nil {
		return Result{}, err
	}
	if !load.Keep {
		defer func() { err = errors.Join(err, t.remove(context.WithoutCancel(ctx))) }()
	}
	if err := t.awaitLeaders(ctx); err != nil {
		return Result{}, err
	}

	runCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	result, err := run(runCtx, t)
	if ctx.Err() != nil {
		return Result{}, ctx.Err() // err tells only of the closed connections
	}
	return result, err
}

func (t *topic) create(ctx context.Context) error {
	settings := make(map[string]*string)
	for key, value := range t.load.Settings {
		settings[key] = &value
	}
	if resp, err := t.admin.CreateTopic(ctx, int32(t.load.Partitions), int16(cmp.Or(t.load.Replicas, -1)), settings, t.name); err != nil {
		if resp.ErrMessage != "" {
			return fmt.Errorf("create topic %q: %q", t.name, resp.ErrMessage)
		}
		return fmt.Errorf("create topic %q: %w", t.name, err)
	}
	return nil
}

// set changes one of the topic's settings.
func (t *topic) set(ctx context.Context, name, value string) error {
	resp, err := t.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, t.name)
	if err != nil {
		return err
	}
	altered, err := resp.On(t.name, nil)
	return errors.Join(err, altered.Err)
}

func (t *topic) remove(ctx context.Context) error {
	if _, err := t.admin.DeleteTopic(ctx, t.name); err != nil {
		return fmt.Errorf("delete topic %q: %w", t.name, err)
	}
	return nil
}

// awaitLeaders returns once every partition's leader answers for it, which on Kafka is some time
// after CreateTopics returns.
func (t *topic) awaitLeaders(ctx context.Context) error {
	return await(ctx, fmt.Sprintf("the leaders of %q", t.name), func(ctx context.Context) error {
		if err := t.findLeaders(ctx); err != nil {
			return err
		}
		_, err := t.offsets(ctx, t.admin.ListEndOffsets)
		return err
	})
}

// await repeats try until it succeeds.
func await(ctx context.Context, what string, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if !pause.For(ctx, 20*time.Millisecond) {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
	}
}

func (t *topic) findLeaders(ctx context.Context) error {
	req := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &t.name}}}
	resp, err := req.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != t.load.Partitions {
		return kerr.UnknownTopicOrPartition
	}
	addrs := make(map[int32]string)
	for _, b := range resp.Brokers {
		addrs[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	t.leaders = make(map[string][]int32)
	for _, p := range resp.Topics[0].Partitions {
		addr, ok := addrs[p.Leader]
		if !ok {
			return kerr.LeaderNotAvailable
		}
		t.leaders[addr] = append(t.leaders[addr], p.Partition)
	}
	for _, partitions := range t.leaders {
		slices.Sort(partitions)
	}
	return nil
}

// offsets returns what list gives for each partition.
func (t *topic) offsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (map[int32]int64, error) {
	listed, err := list(ctx, t.name)
	if err := errors.Join(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("list offsets: %w", err)
	}
	offsets := make(map[int32]int64)
	listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
	if len(offsets) != t.load.Partitions {
		return nil, fmt.Errorf("list offsets: got %d partitions of %d", len(offsets), t.load.Partitions)
	}
	return offsets, nil
}

// lane is a connection and the partitions that it serves.
type lane struct {
	*conn
	partitions []int32
}

// connect opens n connections to each leader and deals its partitions among them.
func (t *topic) connect(ctx context.Context, n int) ([]lane, error) {
	var lanes []lane
	for addr, partitions := range t.leaders {
		for _, share := range deal(partitions, n) {
			c, err := t.load.dial(ctx, addr)
			if err != nil {
				return nil, err
			}
			lanes = append(lanes, lane{c, share})
		}
	}
	return lanes, nil
}

// deal makes n even shares. A partition is in more than one only if there are too few to go round.
func deal(partitions []int32, n int) [][]int32 {
	shares := make([][]int32, n)
	for i := range max(n, len(partitions)) {
		shares[i%n] = append(shares[i%n], partitions[i%len(partitions)])
	}
	return shares
}
