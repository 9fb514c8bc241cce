package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/internal/textfile"
)

func aclImportCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "import FILE",
		Short:   "Create the ACLs that weir acl list --json has printed, here or for Kafka",
		Example: "  weir acl list --json -b kafka-1:9092 > acls.json\n  weir acl import acls.json",
		Args:    withUsage(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := textfile.Read(args[0])
			if err != nil {
				return err
			}
			var entries []aclEntry
			if err := json.Unmarshal([]byte(text), &entries); err != nil {
				return fmt.Errorf("%s is not what weir acl list --json prints: %w", args[0], err)
			}
			for i, e := range entries {
				// Kafka would fail the whole request, and name no entry.
				if min(int8(e.Kind), int8(e.Match), int8(e.Operation), int8(e.Permission)) <= 1 { // UNKNOWN or ANY
					return fmt.Errorf("%s: ACL %d needs a known resource_type, pattern_type, operation and permission", args[0], i+1)
				}
			}
			return createACLs(cmd, flags, entries)
		},
	}
}
