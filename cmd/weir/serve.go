package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/config"
)

func serveCommand() *cobra.Command {
	var printConfig, asJSON bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long:  "Run a broker until SIGTERM or Ctrl-C. Flags beat WEIR_* variables, which beat the file.",
		Example: `  weir serve
  weir serve --data-dir /var/lib/weir --set log.retention.ms=30d
  weir serve --config server.properties --print-config`,
		Args: withUsage(cobra.NoArgs),
	}
	source := newSettingsFlags(cmd)
	cmd.Flags().BoolVar(&printConfig, "print-config", false, "Print each setting's value and origin, and exit")
	cmd.Flags().BoolVar(&asJSON, "json", false, "With --print-config, print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		source.host = thisHost()
		settings, log, err := source.load()
		if err != nil {
			return err
		}
		if printConfig {
			return printSettings(cmd.OutOrStdout(), asJSON, settings.Effective())
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		defer runtime.KeepAlive(tuneCollector(source.host))
		// A loop that waits in the kernel holds one of Go's processors. Unless another is idle, the runtime
		// takes it away within microseconds, and the loop has to win one back before it can answer.
		runtime.GOMAXPROCS(max(config.Cores(), settings.Broker.NetworkThreads) + 1)
		b, err := broker.Start(broker.Config{Settings: settings.Values, Logger: log})
		if err != nil {
			return err
		}
		return runUntilStopped(ctx, cmd.OutOrStdout(), log, startMessage(b, settings.Broker), []*broker.Broker{b}, b.Close)
	}
	return cmd
}

func printSettings(w io.Writer, asJSON bool, settings []config.Effective) error {
	rows := [][]string{{"SETTING", "VALUE", "ORIGIN"}}
	for _, s := range settings {
		rows = append(rows, []string{s.Name, s.Value, s.Origin})
	}
	return printResult(w, asJSON, settings, rows)
}

// runUntilStopped prints the start message, and calls stop when ctx ends or a broker fails.
func runUntilStopped(ctx context.Context, out io.Writer, log *slog.Logger, message string, brokers []*broker.Broker, stop func() error) error {
	if _, err := io.WriteString(out, message); err != nil {
		return errors.Join(err, stop())
	}
	watchers, ctx := errgroup.WithContext(ctx)
	for _, b := range brokers {
		watchers.Go(func() error {
			select {
			case <-ctx.Done():
				return nil
			case failure := <-b.Failed():
				return failure
			}
		})
	}
	switch failure, err := watchers.Wait(), stop(); {
	case failure != nil:
		if err != nil {
			log.Error("closing after a failure", "error", err)
		}
		return failure
	case err != nil:
		return fmt.Errorf("the broker did not stop cleanly: %w", err)
	}
	log.Info("stopped")
	return nil
}
