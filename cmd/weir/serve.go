package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/config"
)

func serveCommand() *cobra.Command {
	var (
		file                string
		pairs               []string
		printConfig, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long:  "Run a broker until SIGTERM or Ctrl-C. Flags beat WEIR_* variables, which beat the file.",
		Args:  withUsage(cobra.NoArgs),
	}
	flags := cmd.Flags()
	flags.StringVar(&file, "config", "", "Read settings from a properties `file`")
	flags.StringArrayVar(&pairs, "set", nil, "Give any setting as `key=value`; may be repeated")
	flags.BoolVar(&printConfig, "print-config", false, "Print each setting's value and origin, and exit")
	flags.BoolVar(&asJSON, "json", false, "With --print-config, print JSON")
	for _, f := range config.Flags() {
		if f.Switch {
			flags.Bool(f.Name, false, f.Usage)
		} else {
			flags.String(f.Name, f.Default, f.Usage)
		}
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := loadSettings(cmd, file, pairs)
		if err != nil {
			return err
		}
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		for _, warning := range settings.Warnings {
			log.Warn(warning)
		}
		if printConfig {
			return printSettings(cmd.OutOrStdout(), asJSON, settings.Effective())
		}
		return serve(cmd.Context(), cmd.OutOrStdout(), broker.Config{Settings: settings.Values, Logger: log})
	}
	return cmd
}

func loadSettings(cmd *cobra.Command, file string, pairs []string) (*config.Loaded, error) {
	set, err := parsePairs(pairs)
	if err != nil {
		return nil, err
	}
	given := map[string]string{}
	for _, f := range config.Flags() {
		if flag := cmd.Flags().Lookup(f.Name); flag.Changed {
			given[f.Name] = flag.Value.String()
		}
	}
	return config.Load(config.Sources{File: file, Environ: os.Environ(), Set: set, Flags: given})
}

// parsePairs reads the arguments of --set.
func parsePairs(pairs []string) (config.Values, error) {
	values := config.Values{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("--set %q has no value: write --set key=value", pair)
		}
		values[strings.TrimSpace(name)] = value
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

// serve runs a broker until a signal comes or it fails.
func serve(ctx context.Context, out io.Writer, cfg broker.Config) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	b, err := broker.Start(cfg)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(out, startMessage(b.Addr(), b.HTTPAddr())); err != nil {
		return errors.Join(err, b.Close())
	}
	select {
	case <-ctx.Done():
		if err := b.Close(); err != nil {
			return fmt.Errorf("the broker did not stop cleanly: %w", err)
		}
		cfg.Logger.Info("stopped")
		return nil
	case failure := <-b.Failed():
		if err := b.Close(); err != nil {
			cfg.Logger.Error("closing after a failure", "error", err)
		}
		return failure
	}
}

func startMessage(addr, httpAddr string) string {
	message := "Weir is listening for Kafka clients on " + addr + "\n"
	if httpAddr != "" {
		message += "HTTP is on http://" + httpAddr + "\n"
	}
	target := "greetings"
	if addr != defaultBroker {
		target += " -b " + addr
	}
	// The name that ran this process also works when weir is not on the PATH.
	return message + fmt.Sprintf("Send a first record, and read it back:\n  echo hello | %[1]s produce %[2]s\n  %[1]s consume %[2]s -e\n",
		os.Args[0], target)
}
