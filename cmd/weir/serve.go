package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/human"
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
		parsed, err := config.ParseBroker(settings.Values)
		if err != nil {
			return err
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		defer runtime.KeepAlive(tuneCollector(source.host))
		// A loop that waits in the kernel holds one of Go's processors. Unless another is idle, the runtime
		// takes it away within microseconds, and the loop has to win one back before it can answer.
		runtime.GOMAXPROCS(max(config.Cores(), parsed.NetworkThreads) + 1)
		b, err := broker.Start(broker.Config{Settings: settings.Values, Logger: log})
		if err != nil {
			return err
		}
		return runUntilStopped(ctx, cmd.OutOrStdout(), log, startMessage(b, parsed), []*broker.Broker{b}, b.Close)
	}
	return cmd
}

// settingsFlags are the flags through which a command takes a broker's settings.
type settingsFlags struct {
	cmd   *cobra.Command
	file  string
	pairs []string
	host  *config.Host // nil unless the command serves
}

// newSettingsFlags adds --config, --set, and the named flags of single settings, or else all of them.
func newSettingsFlags(cmd *cobra.Command, only ...string) *settingsFlags {
	s, flags := &settingsFlags{cmd: cmd}, cmd.Flags()
	flags.StringVar(&s.file, "config", "", "Read settings from a properties `file`")
	flags.StringArrayVar(&s.pairs, "set", nil, "Give any setting as `key=value`; may be repeated")
	for _, f := range config.Flags() {
		switch {
		case len(only) > 0 && !slices.Contains(only, f.Name):
		case f.Switch:
			flags.Bool(f.Name, false, f.Usage)
		default:
			flags.String(f.Name, f.Default, f.Usage)
		}
	}
	return s
}

// load returns the settings, and a log to which it has written its warnings.
func (s *settingsFlags) load() (*config.Loaded, *slog.Logger, error) {
	set, err := parsePairs(s.pairs)
	if err != nil {
		return nil, nil, err
	}
	given := map[string]string{}
	for _, f := range config.Flags() {
		if flags := s.cmd.Flags(); flags.Changed(f.Name) {
			given[f.Name] = flags.Lookup(f.Name).Value.String()
		}
	}
	settings, err := config.Load(config.Sources{File: s.file, Environ: os.Environ(), Set: set, Flags: given, Host: s.host})
	if err != nil {
		return nil, nil, err
	}
	log := newLogger(s.cmd.ErrOrStderr(), settings.Broker)
	for _, warning := range settings.Warnings {
		log.Warn(warning)
	}
	return settings, log, nil
}

// parsePairs reads the arguments of --set, with sizes and durations as people type them.
func parsePairs(pairs []string) (config.Values, error) {
	values := config.Values{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("--set %q has no value: write --set key=value", pair)
		}
		name = strings.TrimSpace(name)
		number, err := human.ParseSetting(name, value)
		if err != nil {
			return nil, fmt.Errorf("--set %s: %w", name, err)
		}
		values[name] = number
	}
	return values, nil
}

func printSettings(w io.Writer, asJSON bool, settings []config.Effective) error {
	rows := [][]string{{"SETTING", "VALUE", "ORIGIN"}}
	for _, s := range settings {
		rows = append(rows, []string{s.Name, s.Value, s.Origin})
	}
	return printResult(w, asJSON, settings, rows)
}

// untilSignal returns a context that SIGTERM or Ctrl-C ends. A second signal ends the process at once.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop)
	return ctx, stop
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
