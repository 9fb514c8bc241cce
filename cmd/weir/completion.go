package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// completionTimeout is how long a shell may stand still for a broker.
const completionTimeout = 2 * time.Second

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a script with which a shell completes commands, flags, topics and groups",
		Example: `  weir completion bash > ~/.local/share/bash-completion/completions/weir
  weir completion zsh > ~/.zfunc/_weir
  weir completion fish > ~/.config/fish/completions/weir.fish`,
		Args:      withUsage(cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs)),
		ValidArgs: []string{"bash", "zsh", "fish"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root, out := cmd.Root(), cmd.OutOrStdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			default:
				return root.GenFishCompletion(out, true)
			}
		},
	}
}

// completeNames has the cluster's names offered wherever a client command's usage line starts with
// TOPIC or GROUP, or a flag is named for one.
func completeNames(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		completeNames(sub)
	}
	if cmd.Flag("brokers") == nil || cmd.Name() == "create" && cmd.Parent().Name() == "topic" {
		return
	}
	if usage := strings.Fields(cmd.Use); len(usage) > 1 {
		kind, many := strings.CutSuffix(strings.ToLower(usage[1]), "...")
		if complete := completerOf(kind); complete != nil {
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				if len(args) > 0 && !many {
					return nil, cobra.ShellCompDirectiveNoFileComp
				}
				return complete(cmd, args, typed)
			}
		}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if complete := completerOf(strings.TrimSuffix(flag.Name, "s")); complete != nil {
			if err := cmd.RegisterFlagCompletionFunc(flag.Name, complete); err != nil {
				panic(fmt.Sprintf("%s: %v", cmd.CommandPath(), err))
			}
		}
	})
}

// completerOf returns nil unless kind is topic or group.
func completerOf(kind string) cobra.CompletionFunc {
	if kind != "topic" && kind != "group" {
		return nil
	}
	return func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		names, err := listNames(cmd, kind)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		// Anyone who may consume can name a group, and a shell must get nothing from that but a word.
		plain := regexp.MustCompile(`^[\pL\pN._][\pL\pN._@/+-]*$`)
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || slices.Contains(given, name) || !plain.MatchString(name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// listNames asks the cluster that the line typed so far would ask.
func listNames(cmd *cobra.Command, kind string) (names []string, err error) {
	flags := clientFlags{timeout: completionTimeout}
	if flags.brokers, err = cmd.Flags().GetStringSlice("brokers"); err != nil {
		return nil, err
	}
	flags.settle = func() error { return flags.gather(cmd) }
	err = flags.admin(cmd.Context(), func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
		if kind == "group" {
			groups, err := admin.ListGroups(ctx)
			names = groups.Groups()
			return err
		}
		topics, err := admin.ListTopics(ctx)
		names = topics.Names()
		return err
	})
	return names, err
}
