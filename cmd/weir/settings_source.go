package main

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/human"
)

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
