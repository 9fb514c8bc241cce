//go:build e2e && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/bench/launch"
)

// checkInSync returns an error unless each broker says that every partition is in sync on all.
func (c *cluster) checkInSync(ctx context.Context) error {
	for _, b := range c.Brokers {
		resp, err := b.Request(ctx, kmsg.NewPtrMetadataRequest())
		if err != nil {
			return errors.Join(fmt.Errorf("broker %d: %w", b.ID, err), b.Died())
		}
		for _, topic := range resp.(*kmsg.MetadataResponse).Topics {
			for _, p := range topic.Partitions {
				if !launch.InSync(p) || len(p.Replicas) < len(c.Brokers) {
					return fmt.Errorf("broker %d says that %s-%d has leader %d, replicas %v and ISR %v",
						b.ID, *topic.Topic, p.Partition, p.Leader, p.Replicas, p.ISR)
				}
			}
		}
	}
	return nil
}

// settle waits until every partition is in sync on every broker, and none is moving.
func (c *cluster) settle(ctx context.Context) error {
	return await(ctx, "every replica is in sync", func(ctx context.Context) error {
		if c.shuffled {
			if err := c.restoreReplicas(ctx); err != nil {
				return err
			}
		}
		if err := c.checkInSync(ctx); err != nil {
			return err
		}
		return c.checkStill(ctx)
	})
}

// checkStill returns an error if any partition is moving.
func (c *cluster) checkStill(ctx context.Context) error {
	resp, err := c.Brokers[0].Request(ctx, kmsg.NewPtrListPartitionReassignmentsRequest())
	if err != nil {
		return err
	}
	list := resp.(*kmsg.ListPartitionReassignmentsResponse)
	if len(list.Topics) > 0 {
		return fmt.Errorf("these are moving: %+v", list.Topics)
	}
	return kerr.ErrorForCode(list.ErrorCode)
}

// reassign asks for each partition to be moved to the brokers that target returns, if any.
func (c *cluster) reassign(ctx context.Context, target func(replicas []int32) []int32) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	topics, err := c.admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return err
	}
	var moves kadm.AlterPartitionAssignmentsReq
	for _, topic := range topics.Sorted() {
		for _, p := range topic.Partitions.Sorted() {
			if replicas := target(slices.Clone(p.Replicas)); replicas != nil {
				moves.Assign(p.Topic, p.Partition, replicas)
			}
		}
	}
	answers, err := c.admin.AlterPartitionAssignments(ctx, moves)
	return errors.Join(err, answers.Error())
}

// restoreReplicas starts to move every partition back onto all brokers.
func (c *cluster) restoreReplicas(ctx context.Context) error {
	err := c.reassign(ctx, func(replicas []int32) []int32 {
		for _, b := range c.Brokers {
			if !slices.Contains(replicas, b.ID) {
				replicas = append(replicas, b.ID)
			}
		}
		return replicas
	})
	c.shuffled = err != nil
	return err
}
