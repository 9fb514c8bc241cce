package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/human"
)

// An alteration is what a command does to one owner's settings.
type alteration struct {
	settingsOwner
	Status  string          `json:"status"`
	Error   string          `json:"error,omitempty"`
	Changes []settingChange `json:"changes,omitempty"`
}

// A settingChange has nil for a value that comes from a default, and is not known.
type settingChange struct {
	Setting string  `json:"setting"`
	From    *string `json:"from"`
	To      *string `json:"to"`
}

// canDelete reports whether retention or compaction might take records after the change that they would have left.
func (c settingChange) canDelete() bool {
	limit := func(value string) uint64 {
		n, _ := strconv.ParseInt(value, 10, 64)
		return uint64(max(n, -1)) // no limit is the highest
	}
	switch name := strings.TrimPrefix(c.Setting, "log."); {
	case !slices.Contains([]string{"retention.ms", "retention.bytes", "cleanup.policy"}, name):
		return false
	case c.From == nil || c.To == nil:
		return true
	case name == "cleanup.policy":
		return slices.ContainsFunc(config.SplitList(*c.To), func(policy string) bool { return !strings.Contains(*c.From, policy) })
	}
	return limit(strings.TrimSpace(*c.To)) < limit(*c.From)
}

// alterCommand completes a command that changes the settings of the owners that its arguments name.
func alterCommand(cmd *cobra.Command, flags *clientFlags, owners func(args []string) []settingsOwner) *cobra.Command {
	pairs := cmd.Flags().StringArray("set", nil, "Give a setting a value, as `key=value`; may be repeated")
	resets := cmd.Flags().StringSlice("reset", nil, "Have this `setting` follow its default again; may be repeated")
	dryRun := cmd.Flags().Bool("dry-run", false, "Check and show the changes, and make none")
	registerYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		changes, err := parseChanges(*pairs, *resets)
		if err != nil {
			return err
		}
		var alterations []*alteration
		for _, owner := range owners(args) {
			alterations = append(alterations, &alteration{settingsOwner: owner})
		}
		each := func(success string, work func(context.Context, *kgo.Client, *alteration) error) error {
			return flags.admin(cmd.Context(), func(ctx context.Context, client *kgo.Client, _ *kadm.Client) error {
				for _, a := range alterations {
					if a.Error != "" {
						continue
					}
					a.Status = success
					if err := work(ctx, client, a); err != nil {
						a.Status, a.Error, a.Changes = "failed", errorText(err), nil
					}
				}
				return nil
			})
		}
		err = each("valid", func(ctx context.Context, client *kgo.Client, a *alteration) error {
			return a.check(ctx, client, changes)
		})
		if err == nil && !*dryRun {
			if err := confirmDeletions(cmd, alterations); err != nil {
				return err
			}
			err = each("altered", func(ctx context.Context, client *kgo.Client, a *alteration) error {
				return a.alter(ctx, client, changes, false)
			})
		}
		if err != nil {
			return err
		}
		return printAlterations(cmd, flags.json, alterations)
	}
	return cmd
}

func parseChanges(pairs, resets []string) (changes []kadm.AlterConfig, _ error) {
	values, err := parsePairs(pairs)
	if err != nil {
		return nil, err
	}
	for _, name := range sortedKeys(values) {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: new(values[name])})
	}
	for _, name := range distinct(resets) {
		changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name})
	}
	if changes == nil {
		return nil, errors.New("name a change with --set key=value or --reset key")
	}
	return changes, nil
}

// check has the broker check the changes, and notes what they would replace.
func (a *alteration) check(ctx context.Context, client *kgo.Client, changes []kadm.AlterConfig) error {
	settings, err := a.describe(ctx, client)
	if err != nil {
		return err
	}
	now := map[string]*string{}
	for _, s := range settings {
		now[s.Key] = s.Value
	}
	for _, c := range changes {
		if _, known := now[c.Name]; !known && c.Op == kadm.DeleteConfig { // a broker would take a misspelt name for done
			return fmt.Errorf("it has no setting %q to reset", c.Name)
		}
		a.Changes = append(a.Changes, settingChange{c.Name, now[c.Name], c.Value})
	}
	return a.alter(ctx, client, changes, true)
}

func (c settingChange) cells() []string {
	shown := func(value *string) string {
		if value == nil {
			return "default"
		}
		return human.FormatSetting(c.Setting, *value)
	}
	return []string{c.Setting, shown(c.From), shown(c.To)}
}

func confirmDeletions(cmd *cobra.Command, alterations []*alteration) error {
	var risks []string
	for _, a := range alterations {
		for _, c := range a.Changes {
			if shown := c.cells(); c.canDelete() {
				risks = append(risks, fmt.Sprintf("%s of %v from %s to %s", c.Setting, a.settingsOwner, shown[1], shown[2]))
			}
		}
	}
	if risks == nil {
		return nil
	}
	return confirm(cmd, "change "+strings.Join(risks, " and ")+", which can delete records")
}

func printAlterations(cmd *cobra.Command, asJSON bool, alterations []*alteration) error {
	rows := [][]string{{"SETTING", "FROM", "TO", "OF", "STATUS"}}
	var failures []error
	for _, a := range alterations {
		for _, c := range a.Changes {
			rows = append(rows, append(c.cells(), a.String(), a.Status))
		}
		if a.Error != "" {
			failures = append(failures, fmt.Errorf("cannot alter %v: %s", a.settingsOwner, a.Error))
		}
	}
	if len(rows) == 1 {
		rows = nil
	}
	return cmp.Or(printResult(cmd.OutOrStdout(), asJSON, alterations, rows), errors.Join(failures...))
}
