package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/bench"
)

// floorCommand has the same loads as its parent, against the floor's server in place of a broker.
func floorCommand() *cobra.Command {
	cmd := group("floor", "Measure what the kernel alone charges for a load")
	var options bench.FloorOptions
	cmd.PersistentFlags().StringVar(&options.Dir, "dir", ".", "Where to make the temporary folder for the data")
	cmd.PersistentFlags().BoolVar(&options.Sync, "sync", false, "Answer only what is on disk")
	of := func(work bench.FloorWork) measurement {
		return func(ctx context.Context, load bench.Load) (_ bench.Result, err error) {
			if options.Weir, err = os.Executable(); err != nil {
				return bench.Result{}, err
			}
			options.Work = work
			return bench.Floor(ctx, load, options)
		}
	}
	cmd.AddCommand(loadCommands(of(bench.FloorProduce), of(bench.FloorConsume), of(bench.FloorLatency), false)...)
	cmd.AddCommand(&cobra.Command{
		Use: "serve", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return bench.ServeFloor(cmd.InOrStdin(), cmd.OutOrStdout())
		},
	})
	return cmd
}
