package supervisor

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/hangar-project/hangar/internal/lib/child"
)

// runBefore runs what has to end well before each start of the command.
func (k *keeper) runBefore(ctx context.Context, log *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, k.group.policy.StartDeadline)
	defer cancel()
	for _, c := range k.command.Before {
		cmd := exec.CommandContext(ctx, c.binary(k.group.home), c.Args...)
		cmd.Dir = k.dir()
		cmd.Env = append([]string{}, c.Env...) // nil would pass on this process's own
		cmd.Stdout, cmd.Stderr = log, log
		cmd.SysProcAttr = child.EndsWithParent()
		if err := cmd.Run(); err != nil {
			return k.ended(fmt.Sprintf("did not start, because %s ended (%v)", c.Name, err))
		}
	}
	return nil
}
