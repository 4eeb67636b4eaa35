package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// crashLoop is how many short runs in a row make a process Failing.
const crashLoop = 3

// A keeper keeps one command running.
type keeper struct {
	group   *group
	unit    Unit
	command Command
	mark    mark
	report  ProcessReport

	// These belong to the keeper's goroutine while it runs.
	process  *process
	logStart int64
	failures int
	failure  string

	cancel context.CancelFunc
	done   chan struct{}
}

func newKeeper(g *group, u Unit, c Command) *keeper {
	return &keeper{
		group:   g,
		unit:    u,
		command: c,
		mark:    mark{Home: g.home, Group: g.id, Unit: u.Name, Command: c.Name, Fingerprint: u.fingerprint(c)},
		report:  ProcessReport{Unit: u.Name, Command: c.Name, Phase: Waiting},
	}
}

func (k *keeper) dir() string { return UnitDir(k.group.home, k.group.id, k.unit.Name) }

func (k *keeper) logPath() string {
	return LogPath(k.group.home, k.group.id, k.unit.Name, k.command.Name)
}

func (k *keeper) start(ctx context.Context) {
	ctx, k.cancel = context.WithCancel(ctx)
	k.done = make(chan struct{})
	go func() {
		defer close(k.done)
		k.keep(ctx)
	}()
}

// release ends the keeper's goroutine and leaves the process running.
func (k *keeper) release() {
	if k.cancel != nil {
		k.cancel()
		<-k.done
	}
}

func (k *keeper) stop() {
	k.release()
	if k.process != nil {
		k.process.stop(k.command.StopGrace)
		k.group.log.Info("stopped", "id", k.group.id, "command", k.command.Name, "pid", k.process.pid)
	}
}

func (k *keeper) keep(ctx context.Context) {
	policy := k.group.policy
	for k.process != nil || k.awaitDependencies(ctx) {
		began := time.Now()
		err := k.launch(ctx)
		if err == nil {
			err = k.watch(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		k.process = nil
		k.recordFailure(err)
		backoff := min(policy.MinBackoff<<min(k.failures-1, 20), policy.MaxBackoff)
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff - time.Since(began)):
		}
	}
}

func (k *keeper) recordFailure(err error) {
	k.group.log.Warn("failed", "id", k.group.id, "command", k.command.Name, "error", err)
	k.failures++
	k.failure = err.Error()
	dataLost := ""
	if _, lost := errors.AsType[lostError](err); lost {
		dataLost = err.Error()
		k.failure = "is not started, because its data is gone: " + dataLost
		k.failures = max(k.failures, crashLoop)
	}
	k.set(func(r *ProcessReport) {
		r.PID, r.DataLost = 0, dataLost
		r.Restarts++
		k.notReady(r, Starting, k.failure)
	})
}

// notReady keeps a crash loop, with its cause, in view while the next try runs.
func (k *keeper) notReady(r *ProcessReport, phase Phase, message string) {
	r.Phase, r.Message = phase, message
	if k.failures >= crashLoop && phase != Waiting {
		r.Phase, r.Message = Failing, k.failure
	}
}

func (k *keeper) set(change func(*ProcessReport)) { k.group.update(func() { change(&k.report) }) }

func (k *keeper) awaitDependencies(ctx context.Context) bool {
	for shown := ""; ctx.Err() == nil; {
		phase, why, changed := k.group.obstacle(k.unit.After)
		if why == "" {
			return true
		}
		if why != shown {
			shown = why
			k.set(func(r *ProcessReport) { k.notReady(r, phase, why) })
			continue
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
	return false
}

// launch starts the command, unless its process was adopted.
func (k *keeper) launch(ctx context.Context) error {
	if k.process != nil {
		return nil
	}
	if err := k.checkVolume(); err != nil {
		return err
	}
	log, err := os.OpenFile(k.logPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	k.rotateLog()
	if info, err := log.Stat(); err == nil {
		k.logStart = info.Size()
	}
	if err := k.runBefore(ctx, log); err != nil {
		return err
	}
	env := slices.Concat(k.command.Env, []string{k.mark.variable()})
	k.process, err = spawn(k.command.binary(k.group.home), k.command, k.dir(), env, log)
	if err != nil {
		return fmt.Errorf("cannot be started: %w", err)
	}
	k.group.log.Info("started", "id", k.group.id, "command", k.command.Name, "pid", k.process.pid)
	if k.report.DataLost != "" {
		k.failures, k.failure = 0, "" // The data is back, and the process was never at fault.
	}
	k.set(func(r *ProcessReport) {
		r.PID, r.DataLost = k.process.pid, ""
		k.notReady(r, Starting, k.failure)
	})
	return nil
}

func (k *keeper) rotateLog() {
	rotated, err := rotate(k.logPath(), k.group.policy.LogSize)
	if err != nil {
		k.group.log.Error("cannot rotate a log", "id", k.group.id, "error", err)
	} else if rotated {
		k.logStart = 0
	}
}
