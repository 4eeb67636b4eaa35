package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/child"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/local"
)

// startSupervisor sees to it that one runs, and returns a channel that is closed when it ends. One
// that runs in the background from an older binary is replaced, and its processes adopted.
func startSupervisor(ctx context.Context, h home.Home, binary string, o Options) (<-chan struct{}, error) {
	if o.Supervise != nil {
		return o.Supervise(), nil
	}
	pid, err := h.SupervisorLock().Holder()
	if err != nil {
		return nil, err
	}
	if pid != 0 {
		running, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		if running == binary || !strings.HasPrefix(running, h.Store()) {
			return supervisor.Ended(h)
		}
		if err := supervisor.Dismiss(ctx, h); err != nil {
			return nil, err
		}
	}
	log, err := os.OpenFile(h.SupervisorLog(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(binary, "internal", "supervisor", "--home="+string(h)) //nolint:noctx // it has to outlive this process
	cmd.Dir, cmd.Env = "/", []string{}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = child.Detached()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the supervisor: %w\n"+
			"  HANGAR_HOME must be on a file system that allows binaries to run",
			err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait()
	}()
	return ended, nil
}

// clusterTimeout is how long `up` waits for clusters once the management side is ready.
const clusterTimeout = 2 * time.Minute

// await returns when the management side is ready and each of the pending control planes is ready, failing or overdue.
func await(
	ctx context.Context, h home.Home, s Settings, pending []string, ended <-chan struct{}, progress func(string),
) (troubled []string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rt := local.New(h, s.BindAddress)
	news := make(chan string, 64)
	watchErr := make(chan error, 1)
	go func() {
		watchErr <- rt.Watch(ctx, func(id string) {
			select {
			case news <- id:
			case <-ctx.Done():
			}
		})
	}()
	var overdue <-chan time.Time
	for len(pending) > 0 {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case err := <-watchErr:
			return nil, errors.Join(err, ctx.Err())
		case <-ended:
			return nil, fmt.Errorf("the supervisor ended\n  see %s", h.SupervisorLog())
		case <-overdue:
			return append(troubled, pending...), nil
		case id := <-news:
			state, err := rt.Observe(ctx, runtime.Plane{ID: id})
			if !slices.Contains(pending, id) || errors.Is(err, supervisor.ErrNotRunning) {
				continue
			}
			starting, failure := evaluate(state)
			switch {
			case id == s.ID && (err != nil || failure != nil):
				return nil, fmt.Errorf("the management side: %w", errors.Join(err, failure))
			case id == s.ID && starting != "":
				progress("starting the management side: " + starting)
				continue
			case id == s.ID:
				overdue = time.After(clusterTimeout)
			case err != nil || failure != nil:
				troubled = append(troubled, id)
			case starting != "":
				continue
			}
			pending = slices.DeleteFunc(pending, func(p string) bool { return p == id })
			if overdue != nil && len(pending) > 0 {
				progress(fmt.Sprintf("waiting for %d of the clusters", len(pending)))
			}
		}
	}
	return troubled, nil
}

// evaluate names the first part of a plane that is still starting, and the first that fails.
func evaluate(state runtime.State) (starting string, failure error) {
	for _, e := range state.Endpoints {
		if e.Problem != "" {
			failure = errors.New(e.Problem)
		} else if !e.Serving {
			starting = Gateway
		}
	}
	for _, w := range slices.Backward(state.Workloads) {
		if w.State == v1beta1.ComponentFailing || supervisor.WaitsForMemory(w.Message) {
			failure = fmt.Errorf("%s %s\n  see `hangar logs --system %s`", w.Name, w.Message, w.Name)
		} else if w.State != v1beta1.ComponentReady {
			starting = w.Name
		}
	}
	return starting, failure
}
