//go:build !linux

package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// machineCommands only say that they need Linux.
func machineCommands() (commands []*cobra.Command) {
	for _, name := range []string{"up", "down", "prune", "join", "leave", "doctor", "image", "node"} {
		commands = append(commands, &cobra.Command{Use: name, Hidden: true, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error {
			return fmt.Errorf("`hangar %s` works only on Linux\n  from here, manage a Hangar on Kubernetes; see `hangar install`", name)
		}})
	}
	return commands
}
