package main

import "github.com/spf13/cobra"

func groupCommand() *cobra.Command {
	return &cobra.Command{Use: "group", Short: "Inspect and change consumer groups"}
}
