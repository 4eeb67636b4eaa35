package cli

import "github.com/spf13/cobra"

// machineCommands are those that run something on this machine.
func machineCommands() []*cobra.Command {
	return []*cobra.Command{
		upCommand(), downCommand(), pruneCommand(), joinCommand(), leaveCommand(), doctorCommand(), internalCommand(),
		group("image", "Work with the images of local nodes", imageLoadCommand(), imageListCommand()),
		group("node", "Look into a local node", nodeLogsCommand()),
	}
}
