package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/supervisor"
	"github.com/hangar-project/hangar/internal/workload"
)

// Run implements runtime.Runtime.
func (r *Runtime) Run(ctx context.Context, _ runtime.Plane, task workload.Task) (map[string][]byte, error) {
	dir, err := r.store.Scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := workload.LayOut(dir, task.Files); err != nil {
		return nil, err
	}
	for _, step := range task.Steps {
		cmd := exec.CommandContext(ctx, r.store.Path(step.Program), step.Args(0)...)
		cmd.Dir, cmd.Env, cmd.WaitDelay = dir, append([]string{}, environment(step)...), time.Second
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if said, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s ended (%w); its last words: %q", step.Name, err, supervisor.LastWords(string(said)))
		}
	}
	return workload.Gather(dir, task.Result)
}
