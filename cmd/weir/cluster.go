package main

import "github.com/spf13/cobra"

func clusterCommand() *cobra.Command {
	return &cobra.Command{Use: "cluster", Short: "Inspect and change a cluster"}
}
