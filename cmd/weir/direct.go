package main

import (
	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/config"
)

// A direct is a run of a command that opens a data folder or ZooKeeper itself, and asks no broker.
type direct struct {
	cmd      *cobra.Command
	config   broker.Config
	settings *config.Broker // those of config, parsed
	json     bool
}

// directCommand completes such a command. It reads settings as weir serve does, and has the flags of those that are named.
func directCommand(cmd *cobra.Command, settingFlags []string, run func(d direct, args []string) error) *cobra.Command {
	source := newSettingsFlags(cmd, settingFlags...)
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		loaded, log, err := source.load()
		if err != nil {
			return err
		}
		return run(direct{cmd, broker.Config{Settings: loaded.Values, Logger: log}, loaded.Broker, *asJSON}, args)
	}
	return cmd
}

// storeFlags name a metadata store.
var storeFlags = []string{"data-dir", "zookeeper"}

func (d direct) print(value any, rows [][]string) error {
	return printResult(d.cmd.OutOrStdout(), d.json, value, rows)
}
