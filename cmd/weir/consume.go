package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// consumeBallastBytes is heap that is never touched, and so takes no memory. Little of what a consumer
// allocates stays live, and without this the collector would take half of its time.
const consumeBallastBytes = 32 << 20

// A selection is the part of a topic that consume's flags ask for.
type selection struct {
	partitions  []int32 // all, if empty
	from, until position
	last        int // if above 0, so many records of each partition
}

func consumeCommand() *cobra.Command {
	c := consumer{flags: new(clientFlags)}
	wanted := selection{until: endPosition}
	var format *kgo.RecordFormatter
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's values, one per line, from the start",
		Long: `Print a topic's committed records from the start, and then wait for more.

A format has %t topic, %p partition, %o offset, %d timestamp, %k key, %v value and %h{%k=%v } headers, and
the escapes \n, \t and \xNN. %K and %V are lengths. Also: %v{hex}, %v{base64}, %d{strftime[%F %T]} (in UTC).`,
		Example: `  weir consume logs -e                       # all that is there now
  weir consume logs -o -10                   # the last 10 of each partition, then new ones
  weir consume logs -o -1h --to -30m
  weir consume logs -o '2026-03-01 10:00' -n 1 --json
  weir consume orders -p 0 -o 1500 -f '%o %k %v\n'
  weir consume orders -g billing
  weir consume jobs --share workers          # a record is accepted once it is written out`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	c.flags.register(cmd)
	c.flags.registerJSON(cmd)
	flags := cmd.Flags()
	flags.Uint64VarP(&c.left, "count", "n", 0, "Stop after `COUNT` records")
	flags.BoolVarP(&c.toEnd, "exit", "e", false, "Stop at the end that the topic has now")
	flags.StringVarP(&c.group, "group", "g", "", "Read as a member of this `GROUP`, from where it last stopped")
	flags.VarP(partitionsFlag(&wanted.partitions), "partitions", "p", "Read only these partitions")
	shareGroup := flags.String("share", "", "Work in this share `GROUP`, whose members each get some of the records")
	flags.VarP(&parsedFlag{kind: "position", parse: wanted.setStart}, "from", "o", "Begin at start, end, an offset, a time, or with -N each partition's last N records")
	flags.Var(flagOf(&wanted.until, "position", "", parsePosition), "to", "Stop before this offset or time; implies -e")
	flags.VarP(flagOf(&format, "format", "", kgo.NewRecordFormatter), "format", "f", "Print each record in this format")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	for _, other := range []string{"group", "from", "to", "partitions"} {
		cmd.MarkFlagsMutuallyExclusive("share", other)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.topic, c.toEnd = args[0], c.toEnd || flags.Changed("to")
		if !flags.Changed("count") {
			c.left = math.MaxUint64
		}
		if c.group != "" && (flags.Changed("from") || flags.Changed("to") || flags.Changed("partitions")) {
			return errors.New("-g goes on from the group's offsets, and takes no -o, --to or -p: weir group seek moves them")
		}
		defer runtime.KeepAlive(make([]byte, consumeBallastBytes))
		c.growing = len(wanted.partitions) == 0
		spans, err := wanted.spans(cmd.Context(), &c)
		if err != nil {
			return err
		}
		if isFile(cmd.OutOrStdout()) { // what reads a pipe may write to the terminal
			defer showProgress(cmd, func() string { return fmt.Sprintf("Records read: %d", c.delivered.Load()) })()
		}
		out := newRecordPrinter(cmd.OutOrStdout(), c.flags.json, format)
		if flags.Changed("share") {
			return worker{&c, *shareGroup, cmd.ErrOrStderr()}.run(cmd.Context(), spans, out)
		}
		return c.read(cmd.Context(), spans, out)
	}
	return cmd
}

func isFile(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func (s *selection) setStart(text string) (err error) {
	if n, err := strconv.Atoi(text); err == nil && strings.HasPrefix(text, "-") {
		if s.from, s.last = (position{}), -n; s.last <= 0 {
			s.from = endPosition
		}
		return nil
	}
	s.last = 0
	s.from, err = parsePosition(text)
	return err
}

// spans returns the offsets that are selected among those that c can read now.
func (s selection) spans(ctx context.Context, c *consumer) (spans map[int32]span, err error) {
	err = c.flags.admin(ctx, func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
		if c.group != "" {
			if g, _ := findGroup(ctx, admin, c.group); g.Protocol == shareKind { // the group need not exist
				return fmt.Errorf("%q is a share group: work in it with --share", c.group)
			}
		}
		if spans, err = c.readable(ctx, admin); err != nil {
			return err
		}
		if err := keepPartitions(spans, c.topic, s.partitions); err != nil {
			return err
		}
		if s.from != endPosition && !slices.ContainsFunc(slices.Collect(maps.Values(spans)), func(in span) bool { return s.from.offset <= in.end }) {
			return fmt.Errorf("no partition has reached offset %d: write -o end for new records, or -o @%[1]d if that is Unix time", s.from.offset)
		}
		starts, err := s.from.within(ctx, admin, c.topic, spans)
		if err != nil {
			return err
		}
		ends, err := s.until.within(ctx, admin, c.topic, spans)
		for partition := range spans {
			spans[partition] = span{starts[partition], ends[partition]}
		}
		return err
	})
	if err != nil || s.last <= 0 {
		return spans, err
	}
	return lastRecords(ctx, c.flags, c.topic, spans, s.last)
}
