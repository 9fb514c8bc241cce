package main

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// leaves returns the commands that do something.
func leaves(cmd *cobra.Command) (found []*cobra.Command) {
	if !cmd.HasSubCommands() && !cmd.Hidden {
		return []*cobra.Command{cmd}
	}
	for _, sub := range cmd.Commands() {
		found = append(found, leaves(sub)...)
	}
	return found
}

var shellWord = regexp.MustCompile(`'[^']*'|"[^"]*"|#.*|\S+`)

// parseExamples checks the flags and arguments of each weir command in some lines of shell, and returns those commands' paths.
func parseExamples(t *testing.T, text string) (paths []string) {
	for line := range strings.Lines(text) {
		var args []string
		for _, word := range append(shellWord.FindAllString(line, -1), "#") {
			if !strings.ContainsAny(word[:1], "|<>#") {
				args = append(args, strings.Trim(word, `'"`))
				continue
			}
			if len(args) > 0 && args[0] == "weir" {
				path, err := parseOnly(args[1:])
				if paths = append(paths, path); err != nil {
					t.Errorf("%s: %v", strings.TrimSpace(line), err)
				}
			}
			args = nil
		}
	}
	return paths
}

func parseOnly(args []string) (path string, _ error) {
	root := rootCommand()
	root.InitDefaultHelpCmd()
	cmd, rest, err := root.Find(args)
	if err != nil || cmd.HasSubCommands() {
		return "", errors.New("it names no command")
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return "", err
	}
	if err := cmd.ValidateFlagGroups(); err != nil {
		return "", err
	}
	return cmd.CommandPath(), cmd.ValidateArgs(cmd.Flags().Args())
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range leaves(rootCommand()) {
		if !slices.Contains(parseExamples(t, cmd.Example), cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
	}
}

func TestThePagesExamplesParse(t *testing.T) {
	page, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	if paths := parseExamples(t, strings.ReplaceAll(string(page), "\n$ ", "\n")); len(paths) == 0 {
		t.Error("the page has no examples")
	}
}

func TestEveryCommandTakesJSON(t *testing.T) {
	for _, cmd := range leaves(rootCommand()) {
		if cmd.Flag("json") == nil && cmd.Name() != "completion" {
			t.Errorf("%s lacks --json", cmd.CommandPath())
		}
	}
}

func TestEveryCommandThatDestroysTakesYes(t *testing.T) {
	for _, cmd := range leaves(rootCommand()) {
		if regexp.MustCompile(`delete|trim|repair|decommission`).MatchString(cmd.Name()) && cmd.Flag("yes") == nil {
			t.Errorf("%s lacks --yes", cmd.CommandPath())
		}
	}
}

func TestEveryCommandRefusesStrayWords(t *testing.T) {
	for _, cmd := range leaves(rootCommand()) {
		if !strings.Contains(cmd.Use, "...") && cmd.ValidateArgs([]string{"a", "b", "c"}) == nil {
			t.Errorf("%s takes arguments that it does not use", cmd.CommandPath())
		}
	}
}
