package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
)

// repairOpenFiles is within any limit on descriptors.
const repairOpenFiles = 64

func repairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair [PARTITION...]",
		Short: "Give up a stopped broker's damaged records, so that the rest can be used",
		Long: "Take the damaged records out of the partitions, which are named as their folders are, or out of all. Their bytes are kept under stray/.\n" +
			"A damaged checkpoint or journal is made anew from the segments. Settings are read as by weir serve.",
	}
	source := newSettingsFlags(cmd, "data-dir")
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	cmd.RunE = func(cmd *cobra.Command, partitions []string) error {
		loaded, log, err := source.load()
		if err != nil {
			return err
		}
		settings, err := config.ParseBroker(loaded.Values)
		if err != nil {
			return err
		}
		settings.Storage.MaxOpenFiles = repairOpenFiles
		losses, err := engine.Repair(engine.Options{Dir: settings.DataDir, Settings: settings.Storage, Logger: log}, partitions)
		if len(losses) == 0 && (err != nil || !*asJSON) {
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "No damaged records were found.")
			}
			return err
		}
		rows := [][]string{{"PARTITION", "FIRST LOST", "LAST LOST"}}
		for _, l := range losses {
			rows = append(rows, []string{l.Partition, strconv.FormatInt(l.FirstOffset, 10), strconv.FormatInt(l.LastOffset, 10)})
		}
		return errors.Join(err, printResult(cmd.OutOrStdout(), *asJSON, append([]engine.Loss{}, losses...), rows))
	}
	return cmd
}
