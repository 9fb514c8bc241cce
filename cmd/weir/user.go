package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/textfile"
)

func userCommand() *cobra.Command {
	flags := new(clientFlags)
	cmd := group("user", "Create, list, change and delete the users who log in with a password")
	flags.register(cmd)
	flags.registerJSON(cmd)
	cmd.AddCommand(userPasswordCommand(flags, "create", "Create a user, who may do nothing until an ACL allows it"),
		userPasswordCommand(flags, "update", "Give a user a new password"), userListCommand(flags),
		destructive(userDeleteCommand(flags), "delete user %s"))
	return cmd
}

// userPasswordCommand sets the credentials of both mechanisms, so that no old password is left working.
func userPasswordCommand(flags *clientFlags, verb, short string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " USER", Short: short, Args: withUsage(cobra.ExactArgs(1))}
	cmd.Example = fmt.Sprintf("  weir user %s ann\n  weir user %[1]s ann --new-password-file ann.txt", verb)
	const fileFlag = "new-password-file"
	path := cmd.Flags().String(fileFlag, "", "A `file` that holds the user's password, or - for standard input. Without it, a random one is printed")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		result := struct {
			User     string `json:"user"`
			Status   string `json:"status"`
			Password string `json:"password,omitempty"`
		}{args[0], verb + "d", rand.Text()}
		password, rows := result.Password, [][]string{{"USER", "STATUS", "PASSWORD"}, {result.User, result.Status, result.Password}}
		if cmd.Flags().Changed(fileFlag) {
			if *path == "-" {
				*path = "/dev/stdin"
			}
			if password, err = textfile.ReadLine(*path); err != nil {
				return fmt.Errorf("cannot read the new password: %w", err)
			}
			result.Password, rows = "", [][]string{rows[0][:2], rows[1][:2]}
		}
		return flags.withUsers(cmd.Context(), func(ctx context.Context, admin *kadm.Client, users kadm.DescribedUserSCRAMs) error {
			if _, exists := users[result.User]; exists && verb == "create" {
				return fmt.Errorf("user %q exists: weir user update gives it a new password", result.User)
			} else if !exists && verb == "update" {
				return errNoUser(result.User)
			}
			credentials := []kadm.UpsertSCRAM{
				{User: result.User, Mechanism: kadm.ScramSha256, Password: password},
				{User: result.User, Mechanism: kadm.ScramSha512, Password: password},
			}
			err := alterUser(result.User, credentials, func(set []kadm.UpsertSCRAM) (kadm.AlteredUserSCRAMs, error) {
				return admin.AlterUserSCRAMs(ctx, nil, slices.Clone(set)) // kadm writes salts into them, and then refuses them
			})
			if err != nil {
				return err
			}
			return printResult(cmd.OutOrStdout(), flags.json, result, rows)
		})
	}
	return cmd
}

func userListCommand(flags *clientFlags) *cobra.Command {
	type entry struct {
		User       string   `json:"user"`
		Mechanisms []string `json:"mechanisms"`
	}
	return &cobra.Command{
		Use:     "list",
		Short:   "List users",
		Example: "  weir user list --user admin --password-file admin.txt",
		Args:    withUsage(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.withUsers(cmd.Context(), func(_ context.Context, _ *kadm.Client, users kadm.DescribedUserSCRAMs) error {
				entries, rows := []entry{}, [][]string{{"USER", "MECHANISMS"}}
				for _, u := range users.Sorted() {
					e := entry{User: u.User}
					for _, c := range u.CredInfos {
						e.Mechanisms = append(e.Mechanisms, c.Mechanism.String())
					}
					slices.Sort(e.Mechanisms) // Kafka's come in any order
					entries, rows = append(entries, e), append(rows, []string{e.User, strings.Join(e.Mechanisms, ",")})
				}
				return printResult(cmd.OutOrStdout(), flags.json, entries, rows)
			})
		},
	}
}

func userDeleteCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "delete USER...",
		Short:   "Delete users and end their connections; their ACLs stay",
		Example: "  weir user delete ann",
		Args:    withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, names []string) error {
			return flags.withUsers(cmd.Context(), func(ctx context.Context, admin *kadm.Client, users kadm.DescribedUserSCRAMs) error {
				return printStatuses(cmd.OutOrStdout(), flags.json, "user", "deleted", distinct(names), func(name string) error {
					var doomed []kadm.DeleteSCRAM
					for _, c := range users[name].CredInfos {
						doomed = append(doomed, kadm.DeleteSCRAM{User: name, Mechanism: c.Mechanism})
					}
					if doomed == nil {
						return errNoUser(name)
					} else if name == flags.credentials.user {
						return errors.New("that could lock the last administrator out: log in as another to delete this one")
					}
					return alterUser(name, doomed, func(remove []kadm.DeleteSCRAM) (kadm.AlteredUserSCRAMs, error) {
						return admin.AlterUserSCRAMs(ctx, remove, nil)
					})
				})
			})
		},
	}
}

// withUsers is admin, for work that starts from the users that there are.
func (f *clientFlags) withUsers(ctx context.Context, work func(context.Context, *kadm.Client, kadm.DescribedUserSCRAMs) error) error {
	return f.admin(ctx, func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
		users, err := admin.DescribeUserSCRAMs(ctx)
		if err = cmp.Or(err, users.Error()); err != nil {
			return err
		}
		return work(ctx, admin, users)
	})
}

// alterUser sends the changes to a user's mechanisms together, so that all or none are made.
// Kafka refuses a request that names a user twice, and so gets them one by one.
func alterUser[Change any](name string, changes []Change, send func([]Change) (kadm.AlteredUserSCRAMs, error)) error {
	results, err := send(changes)
	if result := results[name]; len(changes) == 1 || !errors.Is(result.Err, kerr.DuplicateResource) {
		return cmp.Or(err, inBrokersWords(result.Err, result.ErrMessage))
	}
	for i := range changes {
		if err := alterUser(name, changes[i:i+1], send); err != nil && i > 0 {
			return fmt.Errorf("only some of the user's mechanisms have changed (%s): finish with weir user update or delete", errorText(err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func errNoUser(name string) error {
	return fmt.Errorf("user %q does not exist: weir user list shows those that do", name)
}
