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
	registerYes(cmd)
	return directCommand(cmd, []string{"data-dir"}, func(d direct, partitions []string) error {
		settings := d.settings
		if err := confirm(cmd, "give up the damaged records in "+settings.DataDir); err != nil {
			return err
		}
		defer showActivity(cmd, "Checking every batch")()
		settings.Storage.MaxOpenFiles = repairOpenFiles
		losses, err := engine.Repair(engine.Options{Dir: settings.DataDir, Settings: settings.Storage, Logger: d.config.Logger}, partitions)
		if len(losses) == 0 && (err != nil || !d.json) {
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "No damaged records were found.")
			}
			return err
		}
		rows := [][]string{{"PARTITION", "FIRST LOST", "LAST LOST"}}
		for _, l := range losses {
			rows = append(rows, []string{l.Partition, strconv.FormatInt(l.FirstOffset, 10), strconv.FormatInt(l.LastOffset, 10)})
		}
		return errors.Join(err, d.print(append([]engine.Loss{}, losses...), rows))
	})
}
