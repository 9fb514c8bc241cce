package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

func produceCommand() *cobra.Command {
	var flags clientFlags
	codec := kgo.NoCompression()
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Send each line of standard input as one record",
		Long: `Send each line of standard input as one record. Status 0 means that all were acknowledged.

A plain line keeps every byte but its \n. With -K, -Z or --json the input is text, and a byte-order mark
and CRLF are no part of it, unless -D is given.`,
		Example: `  weir produce logs < app.log
  weir produce users -K : -H source=import < users.txt     # lines of key:value
  echo | weir produce users -k ann -Z                      # a tombstone
  weir produce photos -k cat -D '' < cat.jpg               # one record
  weir consume orders -e --json | weir produce copy --json`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	flags.register(cmd)
	format := newInputFormat(cmd)
	cmd.Flags().VarP(flagOf(&codec, "codec", "none", parseCodec), "compression", "z", "Compress with none, gzip, snappy, lz4 or zstd")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		to, err := findDestination(cmd.Context(), &flags, args[0])
		if err != nil {
			return err
		}
		if int(format.partition) >= to.partitions {
			return errNoPartition(to.topic, format.partition, to.partitions)
		}
		p, err := newProducer(&flags, to, codec, format.json || format.partition != anyPartition)
		if err != nil {
			return err
		}
		defer p.close()
		if !isTerminal(cmd.InOrStdin()) {
			defer showProgress(cmd, func() string { return fmt.Sprintf("Records acknowledged: %d", p.acknowledged.Load()) })()
		}
		return p.run(cmd.Context(), cmd.InOrStdin(), format)
	}
	return cmd
}

func parseCodec(name string) (kgo.CompressionCodec, error) {
	codec, known := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[name]
	if !known {
		return codec, errors.New("must be none, gzip, snappy, lz4 or zstd")
	}
	return codec, nil
}
