package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/wire/record"
)

func findCommand() *cobra.Command {
	var flags clientFlags
	q := find.NewQuery("")
	cmd := &cobra.Command{
		Use:   "find TOPIC",
		Short: "Search a topic's committed records, on the brokers",
		Long: "Search a topic's committed records, on the brokers. A record must meet all the terms that are given.\n" +
			"Each line has a record's partition, offset, time, key and value, with tabs between them.",
		Example: "  weir find orders --key order-1042\n  weir find orders --header source=web --contains refund --from -2h\n  weir find orders --last 5 --json",
		Args:    withUsage(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Topic = args[0]
			return runFind(cmd.Context(), &flags, q, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags.register(cmd)
	flags.registerJSON(cmd)
	for _, term := range [][3]string{
		{"key", "k", "Only records with this `KEY`"},
		{"key-base64", "", "The same, for a `KEY` in base64"},
		{"header", "H", "Only records with this `NAME[=VALUE]` among their headers; may be repeated"},
		{"contains", "", "Only records with this `TEXT` in their value; may be repeated"},
		{"partition", "p", "Only this `PARTITION`; may be repeated"},
		{"from", "", "Start at this `OFFSET|TIME`, such as 500, -1h or '2026-03-01 10:00'"},
		{"to", "", "Stop before this `OFFSET|TIME`"},
		{"last", "", "Only the newest `COUNT` matches of each partition"},
		{"limit", "n", fmt.Sprintf("Stop after `COUNT` records, or never for 0 (default %d)", find.DefaultLimit)},
	} {
		cmd.Flags().FuncP(term[0], term[1], term[2], func(value string) error {
			return q.Set(strings.ReplaceAll(term[0], "-", "_"), value, time.Now())
		})
	}
	return cmd
}

func runFind(ctx context.Context, flags *clientFlags, q find.Query, out, notes io.Writer) error {
	client, err := flags.connect(ctx, find.ClientOptions()...)
	if err != nil {
		return err
	}
	defer client.Close()
	var text []byte
	summary, err := find.Run(ctx, find.Via(client), q, flags.timeout, func(partition int32, records []record.Record) error {
		if flags.json {
			return find.WriteJSON(out, q.Topic, partition, records)
		}
		text = appendFound(text[:0], partition, records)
		_, err := out.Write(text)
		return err
	})
	switch {
	case err != nil:
		return topicError(q.Topic, err)
	case summary.Truncated:
		fmt.Fprintf(notes, "weir: stopped at --limit %d, and there may be more\n", q.Limit)
	case summary.Found == 0:
		fmt.Fprintf(notes, "weir: no record matches (%d read)\n", summary.Scanned)
	}
	return nil
}

func appendFound(dst []byte, partition int32, records []record.Record) []byte {
	field := func(b []byte) string {
		if b == nil {
			return "(null)"
		}
		return printable(string(b))
	}
	for _, r := range records {
		at := time.UnixMilli(r.Timestamp).Format("2006-01-02T15:04:05.000Z07:00")
		dst = fmt.Appendf(dst, "%d\t%d\t%s\t%s\t%s\n", partition, r.Offset, at, field(r.Key), field(r.Value))
	}
	return dst
}
