package main

import (
	"bufio"
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/engine"
)

func dumpCommand() *cobra.Command {
	var opts engine.DumpOptions
	var verify bool
	cmd := &cobra.Command{
		Use:     "dump PATH...",
		Short:   "Print and check stored files, or the files of a partition's folder",
		Example: "  weir dump --records weir-data/logs-0\n  weir dump --verify weir-data",
		Args:    withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, paths []string) error {
			out := bufio.NewWriter(cmd.OutOrStdout())
			dump := engine.Dump
			if verify {
				dump = engine.Verify
				defer showActivity(cmd, "Checking every batch")()
			}
			var failures []error
			for _, path := range paths {
				failures = append(failures, dump(out, path, opts))
			}
			return cmp.Or(out.Flush(), errors.Join(failures...))
		},
	}
	cmd.Flags().BoolVar(&opts.Records, "records", false, "Print each record, not only each batch")
	cmd.Flags().BoolVar(&opts.JSON, "json", false, "Print JSON")
	cmd.Flags().BoolVar(&verify, "verify", false, "Check a stopped broker's data folder, or a partition's folder, and print only the damage")
	cmd.MarkFlagsMutuallyExclusive("verify", "records")
	return cmd
}
