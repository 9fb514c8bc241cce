package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/pause"
)

// A CatchUp is a follower, the last broker of a cluster, that has load.MaxBytes to copy.
type CatchUp struct {
	Cluster *launch.Cluster
	// Restart has it stopped while the records are written. Otherwise it runs throughout, and is
	// made a replica afterwards.
	Restart bool
}

// Run times the follower from its start, or its assignment, until it is in every ISR. It also
// returns the time from the first byte in its folder to the last. With the clock stopped, it makes
// the follower the only replica, and reads the newest data back from it.
func (c CatchUp) Run(ctx context.Context, load Load) (result Result, copying time.Duration, err error) {
	all := c.Cluster.Brokers
	others, follower := all[:len(all)-1], all[len(all)-1]
	load.Replicas = len(all)
	result, err = withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		ctx, cancel := context.WithTimeout(ctx, 3*answerTimeout)
		defer cancel()
		leave, back := func() error { return t.assign(ctx, others) }, func() error { return t.assign(ctx, all) }
		if c.Restart {
			leave, back = follower.Stop, func() error { return follower.Start(ctx) }
		}
		if err := leave(); err != nil {
			return Result{}, err
		}
		if err := c.awaitISR(ctx, t, others); err != nil {
			return Result{}, err
		}
		t.load.PIDs = c.Cluster.PIDs()
		filled, ends, err := t.preload(ctx)
		if err != nil {
			return Result{}, err
		}
		result, err := t.measure(func(*meter) error {
			group, watching := errgroup.WithContext(ctx)
			group.Go(func() (err error) {
				copying, err = watchCopy(watching, filepath.Join(follower.DataDir, t.name+"-*", "*.log"), filled.WrittenBytes)
				return err
			})
			group.Go(func() error {
				if err := back(); err != nil {
					return err
				}
				return c.Cluster.Await(ctx, t.name, func(p launch.Partition) bool { return len(p.ISR) == len(all) })
			})
			return group.Wait()
		})
		if err == nil && c.Restart {
			var seconds float64
			seconds, err = CPUSeconds(follower.PID())
			result.BrokerCPUSeconds += seconds
		}
		if err != nil {
			return Result{}, err
		}
		return t.resultOf(result, filled.Records), c.readFrom(ctx, t, follower, ends)
	})
	return result, copying, err
}

func (c CatchUp) readFrom(ctx context.Context, t *topic, follower *launch.Broker, ends map[int32]int64) error {
	alone := []*launch.Broker{follower}
	if err := t.assign(ctx, alone); err != nil {
		return err
	}
	if err := c.awaitISR(ctx, t, alone); err != nil {
		return err
	}
	return t.readBack(ctx, ends)
}

// awaitISR waits until just the given brokers are in sync, and their leaders serve.
func (c CatchUp) awaitISR(ctx context.Context, t *topic, brokers []*launch.Broker) error {
	err := c.Cluster.Await(ctx, t.name, func(p launch.Partition) bool {
		return slices.Equal(slices.Sorted(slices.Values(p.ISR)), idsOf(brokers)) && slices.Contains(p.ISR, p.Leader)
	})
	if err != nil {
		return err
	}
	return t.awaitLeaders(ctx)
}

func idsOf(brokers []*launch.Broker) (ids []int32) {
	for _, b := range brokers {
		ids = append(ids, b.ID)
	}
	return ids
}

// leaderFirst lists brokers as a partition's replicas. Were its leader not the preferred one, the
// controller could replace it in the middle of the load.
func (t *topic) leaderFirst(index int32, brokers []*launch.Broker) []int32 {
	lead := max(0, slices.IndexFunc(brokers, func(b *launch.Broker) bool { return slices.Contains(t.leaders[b.Addr], index) }))
	return idsOf(slices.Concat(brokers[lead:], brokers[:lead]))
}

// assign starts to move every partition to the given brokers.
func (t *topic) assign(ctx context.Context, brokers []*launch.Broker) error {
	var req kadm.AlterPartitionAssignmentsReq
	for index := range int32(t.load.Partitions) {
		req.Assign(t.name, index, t.leaderFirst(index, brokers))
	}
	resp, err := t.admin.AlterPartitionAssignments(ctx, req)
	if err := errors.Join(err, resp.Error()); err != nil {
		return fmt.Errorf("reassign the partitions: %w", err)
	}
	return nil
}

// watchCopy returns the time from when the files of a pattern were last empty until they have so many bytes.
func watchCopy(ctx context.Context, pattern string, bytes int64) (time.Duration, error) {
	for began := time.Now(); ; {
		paths, err := filepath.Glob(pattern)
		var size int64
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil { // the broker may have replaced it
				size += info.Size()
			}
		}
		if err != nil || size >= bytes {
			return time.Since(began), err
		} else if size == 0 {
			began = time.Now()
		}
		if !pause.For(ctx, lookInterval) {
			return 0, fmt.Errorf("the follower has %d bytes of %d: %w", size, bytes, ctx.Err())
		}
	}
}
