package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/child"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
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
	if err := writeConfig(dir, task.Config); err != nil {
		return nil, err
	}
	for _, step := range task.Steps {
		cmd := exec.CommandContext(ctx, r.store.Path(step.Program), step.Args(0)...)
		cmd.Dir = dir
		cmd.Env = append([]string{}, environment(step)...) // nil would pass on this process's own
		cmd.WaitDelay = time.Second
		cmd.SysProcAttr = child.EndsWithParent()
		output, err := cmd.CombinedOutput()
		if err != nil && ctx.Err() != nil {
			err = ctx.Err()
		}
		if exit, exited := errors.AsType[*exec.ExitError](err); exited {
			message := supervisor.TerminationMessage(string(output))
			return nil, &runtime.ExitError{Step: step.Name, Status: exit.ExitCode(), Message: message}
		}
		if err != nil {
			return nil, fmt.Errorf("running %s: %w", step.Name, err)
		}
	}
	if task.Result == "" {
		return nil, nil
	}
	return workload.Gather(dir, task.Result)
}

func writeConfig(dir string, files workload.Files) error {
	if err := os.Mkdir(filepath.Join(dir, workload.FilesDir), 0o700); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, workload.File(name)), content.Data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
