package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

const selectingPatterns = "literal, prefixed, any for both, or match for whatever ACL applies to them"

// An aclEntry is one ACL, and the outcome of a change to it.
type aclEntry struct {
	acl.Entry
	acl.Pattern
	Status string `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
}

func (e aclEntry) with(success string, err error) aclEntry {
	if e.Status, e.Error = success, ""; err != nil {
		e.Status, e.Error = "failed", errorText(err)
	}
	return e
}

func aclCommand() *cobra.Command {
	flags := new(clientFlags)
	cmd := group("acl", "Create, list and delete the rules that say who may do what")
	flags.register(cmd)
	flags.registerJSON(cmd)
	cmd.AddCommand(aclCreateCommand(flags), aclImportCommand(flags), aclListCommand(flags), aclDeleteCommand(flags))
	return cmd
}

func aclCreateCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Create an ACL for each combination of principal, operation and resource",
		Example: "  weir acl create --allow-principal billing --operation read --topic orders --group billing",
		Args:    withUsage(cobra.NoArgs),
	}
	given := newACLFlags(cmd, "literal", "literal or prefixed")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		entries, err := given.entries()
		if err != nil {
			return err
		}
		return createACLs(cmd, flags, entries)
	}
	return cmd
}

func createACLs(cmd *cobra.Command, flags *clientFlags, entries []aclEntry) error {
	req := kmsg.NewPtrCreateACLsRequest()
	for _, e := range entries {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: e.Kind, ResourceName: e.Name, ResourcePatternType: e.Match,
			Principal: e.Principal, Host: e.Host, Operation: e.Operation, PermissionType: e.Permission,
		})
	}
	return flags.admin(cmd.Context(), func(ctx context.Context, client *kgo.Client, _ *kadm.Client) error {
		resp, err := req.RequestWith(ctx, client)
		if err != nil {
			return err
		} else if len(resp.Results) != len(entries) {
			return fmt.Errorf("the broker has answered for %d of %d ACLs", len(resp.Results), len(entries))
		}
		for i, r := range resp.Results {
			entries[i] = entries[i].with("created", brokerError(r.ErrorCode, r.ErrorMessage))
		}
		return printACLs(cmd.OutOrStdout(), flags.json, entries)
	})
}

func aclListCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List all ACLs, or those that the flags select", Args: withUsage(cobra.NoArgs)}
	cmd.Example = "  weir acl list\n  weir acl list --topic orders --resource-pattern-type match"
	given := newACLFlags(cmd, "any", selectingPatterns)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		entries, err := selectACLs(cmd.Context(), flags, given, listACLs)
		if err != nil {
			return err
		}
		return printACLs(cmd.OutOrStdout(), flags.json, entries)
	}
	return cmd
}

func aclDeleteCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "delete", Short: "Delete the ACLs that the flags select", Args: withUsage(cobra.NoArgs)}
	cmd.Example = "  weir acl delete --allow-principal billing --topic orders"
	registerYes(cmd)
	given := newACLFlags(cmd, "any", selectingPatterns)
	dryRun := cmd.Flags().Bool("dry-run", false, "List them, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if given.operations == nil && given.resources(acl.Literal)[0].ResourceName == nil && given.subjects()[0].PermissionType == kmsg.ACLPermissionTypeAny {
			return errors.New("name a principal, an operation or a resource; --operation any deletes every ACL")
		}
		entries, err := selectACLs(cmd.Context(), flags, given, listACLs)
		if err == nil && len(entries) > 0 && !*dryRun {
			if isTerminal(cmd.InOrStdin()) && !cmd.Flags().Changed("yes") {
				err = printACLs(cmd.ErrOrStderr(), false, entries)
			}
			if err := cmp.Or(err, confirm(cmd, fmt.Sprintf("delete the ACLs that match (%d)", len(entries)))); err != nil {
				return err
			}
			entries, err = selectACLs(cmd.Context(), flags, given, deleteACLs)
		}
		if len(entries) == 0 { // a misspelt name must not pass for a right that is gone
			return cmp.Or(err, errors.New("no ACL matches: weir acl list shows those that there are"))
		}
		return errors.Join(printACLs(cmd.OutOrStdout(), flags.json, entries), err)
	}
	return cmd
}

// selectACLs returns those that act has dealt with, even if it then failed.
func selectACLs(ctx context.Context, flags *clientFlags, given *aclFlags, act func(context.Context, *kgo.Client, []acl.Filter) ([]aclEntry, error)) (entries []aclEntry, _ error) {
	filters, err := given.filters()
	if err != nil {
		return nil, err
	}
	err = flags.admin(ctx, func(ctx context.Context, client *kgo.Client, _ *kadm.Client) (err error) {
		entries, err = act(ctx, client, filters)
		return err
	})
	return entries, err
}

func listACLs(ctx context.Context, client *kgo.Client, filters []acl.Filter) (entries []aclEntry, _ error) {
	resp, err := (&kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}).RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, r := range resp.Resources {
		for _, a := range r.ACLs {
			e := aclEntry{
				Entry:   acl.Entry{Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType},
				Pattern: acl.Pattern{Kind: r.ResourceType, Name: r.ResourceName, Match: r.ResourcePatternType},
			}
			if slices.ContainsFunc(filters, func(f acl.Filter) bool { return f.Selects(e.Pattern, e.Entry) }) {
				entries = append(entries, e)
			}
		}
	}
	return entries, brokerError(resp.ErrorCode, resp.ErrorMessage)
}

func deleteACLs(ctx context.Context, client *kgo.Client, filters []acl.Filter) (entries []aclEntry, _ error) {
	req := kmsg.NewPtrDeleteACLsRequest()
	for _, f := range filters {
		req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter(f))
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, r := range resp.Results {
		err = cmp.Or(err, brokerError(r.ErrorCode, r.ErrorMessage))
		for _, a := range r.MatchingACLs {
			entries = append(entries, aclEntry{
				Entry:   acl.Entry{Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType},
				Pattern: acl.Pattern{Kind: a.ResourceType, Name: a.ResourceName, Match: a.ResourcePatternType},
			}.with("deleted", brokerError(a.ErrorCode, a.ErrorMessage)))
		}
	}
	return entries, err
}

// printACLs sorts them, and fails if a change to any of them did.
func printACLs(w io.Writer, asJSON bool, entries []aclEntry) error {
	row := func(e aclEntry) []string {
		return cells(e.Principal, e.Host, e.Kind, e.Name, e.Match, e.Operation, e.Permission)
	}
	slices.SortFunc(entries, func(a, b aclEntry) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Match, b.Match), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
	})
	rows, failed, cause := [][]string{{"PRINCIPAL", "HOST", "TYPE", "NAME", "PATTERN", "OPERATION", "PERMISSION"}}, 0, ""
	if len(entries) > 0 && entries[0].Status != "" {
		rows[0] = append(rows[0], "STATUS")
	}
	for _, e := range entries {
		if rows = append(rows, append(row(e), e.Status)[:len(rows[0])]); e.Error != "" {
			failed, cause = failed+1, e.Error
		}
	}
	if err := printResult(w, asJSON, append([]aclEntry{}, entries...), rows); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("%d of %d ACLs failed: %s", failed, len(entries), cause)
}
