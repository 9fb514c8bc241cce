package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func groupSettingsCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "settings GROUP",
		Short:   "Show every setting of a group, and where its value comes from",
		Example: "  weir group settings workers",
		Args:    withUsage(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return showSettings(cmd, flags, settingsOwner{Group: &args[0]})
		},
	}
}

func groupAlterCommand(flags *clientFlags) *cobra.Command {
	return alterCommand(&cobra.Command{
		Use:   "alter GROUP...",
		Short: "Change the settings of groups, which need not exist yet",
		Example: `  weir group alter workers --set share.delivery.count.limit=3 --set share.retry.backoff.ms=2s
  weir group alter workers --set errors.deadletterqueue.topic.name=dlq.jobs
  weir group alter workers --reset share.retry.backoff.ms`,
		Args: withUsage(cobra.MinimumNArgs(1)),
	}, flags, func(groups []string) (owners []settingsOwner) {
		for _, name := range distinct(groups) {
			owners = append(owners, settingsOwner{Group: &name})
		}
		return owners
	})
}

// groupSettings returns all of a group's settings.
func groupSettings(ctx context.Context, client kmsg.Requestor, name string) (settings []kadm.Config, _ error) {
	req := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: name}}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, r := range resp.Resources {
		err = cmp.Or(err, brokerError(r.ErrorCode, r.ErrorMessage))
		for _, c := range r.Configs {
			settings = append(settings, kadm.Config{Key: c.Name, Value: c.Value, Source: c.Source})
		}
	}
	return settings, groupError(name, err)
}

func alterGroupSettings(ctx context.Context, client kmsg.Requestor, name string, changes []kadm.AlterConfig, onlyCheck bool) error {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: name}
	for _, c := range changes {
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: c.Name, Op: kmsg.IncrementalAlterConfigOp(c.Op), Value: c.Value})
	}
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}, ValidateOnly: onlyCheck}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, r := range resp.Resources {
		err = cmp.Or(err, brokerError(r.ErrorCode, r.ErrorMessage))
	}
	return err
}
