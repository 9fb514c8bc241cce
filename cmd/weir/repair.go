package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/engine"
)

// repairOpenFiles is within any limit on descriptors.
const repairOpenFiles = 64

func repairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair [PARTITION...]",
		Short: "Give up a stopped broker's damaged records, so that the rest can be used",
		Long: "Take the damaged records out of the partitions, which are named as their folders are, or out of all. Their bytes are kept under stray/.\n" +
			"A damaged checkpoint or journal is made anew from the segments. Settings are read as by weir serve.",
		Example: "  weir repair --data-dir /var/lib/weir\n  weir repair --data-dir /var/lib/weir logs-0 --yes",
	}
	source := newSettingsFlags(cmd, "data-dir")
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	registerYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, partitions []string) error {
		cfg, settings, err := source.brokerConfig()
		if err != nil {
			return err
		}
		if err := confirm(cmd, "give up the damaged records in "+settings.DataDir); err != nil {
			return err
		}
		defer showActivity(cmd, "Checking every batch")()
		settings.Storage.MaxOpenFiles = repairOpenFiles
		losses, err := engine.Repair(engine.Options{Dir: settings.DataDir, Settings: settings.Storage, Logger: cfg.Logger}, partitions)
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
