package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const throttleSetting = "follower.replication.throttled.rate"

// throttled runs work under the throttle, if one was given, and then puts back what was there.
func (m *mover) throttled(ctx context.Context, work func() error) error {
	if m.throttle == 0 {
		return work()
	}
	restore := kadm.AlterConfig{Op: kadm.DeleteConfig, Name: throttleSetting}
	err := m.do(ctx, func(ctx context.Context, client *kgo.Client) error {
		settings, err := settingsOwner{}.describe(ctx, client)
		for _, setting := range settings {
			if setting.Key == throttleSetting {
				restore.Op, restore.Value = kadm.SetConfig, setting.Value
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if err = m.do(ctx, alterCluster(kadm.AlterConfig{Name: throttleSetting, Value: new(strconv.FormatInt(m.throttle, 10))})); err == nil {
		err = work()
	}
	if failure := m.do(context.WithoutCancel(ctx), alterCluster(restore)); failure != nil {
		return errors.Join(err, fmt.Errorf("the cluster's %s may still be %d: %w", throttleSetting, m.throttle, failure))
	}
	return err
}

// alterCluster changes a setting of all brokers.
func alterCluster(change kadm.AlterConfig) step {
	return func(ctx context.Context, client *kgo.Client) error {
		return settingsOwner{}.alter(ctx, client, []kadm.AlterConfig{change}, false)
	}
}
