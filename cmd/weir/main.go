// Command weir runs a broker, and is a client and a set of tools for one.
//
// Commands only parse arguments and print: results go to standard output, and
// a failure is one line on standard error and exit status 1.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	root := rootCommand()
	guardTerminals(root)
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "weir:", printable(strings.ReplaceAll(errorText(err), "\n", "; ")))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := group("weir", "A message broker that speaks the Apache Kafka protocol")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
	})
	root.SetHelpCommand(helpCommand())
	root.AddCommand(
		serveCommand(),
		produceCommand(),
		consumeCommand(),
		findCommand(),
		topicCommand(),
		groupCommand(),
		clusterCommand(),
		userCommand(),
		aclCommand(),
		dumpCommand(),
		repairCommand(),
		completionCommand(),
		benchCommand(),
		versionCommand(),
	)
	completeNames(root)
	return root
}

// helpCommand differs from cobra's own in failing for a command that does not exist.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help [COMMAND...]", Short: "Show a command's flags and examples", Example: "  weir help topic trim",
		RunE: func(cmd *cobra.Command, args []string) error {
			found, rest, err := cmd.Root().Find(args)
			if err != nil {
				return err
			} else if len(rest) > 0 && found.HasSubCommands() {
				return errNoCommand(found, rest[0])
			}
			return found.Help()
		},
	}
}

// group makes a command that only holds others. Left to itself, cobra would
// answer a misspelt subcommand with help and success.
func group(use, short string) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return errNoCommand(cmd, args[0])
		},
	}
}

func errNoCommand(cmd *cobra.Command, name string) error {
	if near := cmd.SuggestionsFor(name); len(near) > 0 {
		return fmt.Errorf("unknown command %q: did you mean %s %s?", name, cmd.CommandPath(), near[0])
	}
	return fmt.Errorf("unknown command %q: see %s --help", name, cmd.CommandPath())
}

// withUsage answers the wrong number of arguments with the command's usage line.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// untilSignal returns a context that SIGTERM or Ctrl-C ends. A second signal ends the process at once.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
