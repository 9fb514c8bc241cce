package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// registerYes adds the flag of a command that calls confirm.
func registerYes(cmd *cobra.Command) {
	cmd.Flags().BoolP("yes", "y", false, "Do not ask before destroying anything")
}

// confirm returns nil if the command may go on to do the deed, such as "delete topic a". It asks only
// where somebody can see the question and type the answer. Call it outside any timeout or untilSignal.
func confirm(cmd *cobra.Command, deed string) error {
	if yes, err := cmd.Flags().GetBool("yes"); yes || err != nil {
		return err
	}
	if !isTerminal(cmd.InOrStdin()) || !isTerminal(cmd.ErrOrStderr()) {
		return fmt.Errorf("this would %s: give --yes to go on, since there is no terminal to ask on", deed)
	}
	t := cmd.ErrOrStderr().(*terminal)
	// The answer ends the line, which the screen would not see.
	fmt.Fprintf(t.file, "This will %s. Go on? [y/N] ", printable(deed))
	answer, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); err != nil || (answer != "y" && answer != "yes") {
		return errors.New("not confirmed: nothing has changed")
	}
	return nil
}

// destructive has a command confirm a deed before it runs. A %s in the deed stands for the arguments.
func destructive(cmd *cobra.Command, deed string) *cobra.Command {
	registerYes(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		return confirm(cmd, strings.ReplaceAll(deed, "%s", strings.Join(args, ", ")))
	}
	return cmd
}
