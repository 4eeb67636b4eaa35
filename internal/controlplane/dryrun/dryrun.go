// Package dryrun asks a release's own binaries whether they would start with a cluster's gates, flags and files,
// before anything is restarted with them.
package dryrun

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/runtime"
)

const (
	// timeout is for one run, which on Kubernetes may have to pull an image.
	timeout = 3 * time.Minute
	// maxRuns bounds what a change to a whole fleet starts at once, and maxRunsOfCluster one cluster's share of that.
	maxRuns, maxRunsOfCluster = 8, 3
)

// A Change is what a control plane is about to be given.
type Change struct {
	Spec   v1beta1.HostedControlPlaneSpec
	Inputs references.Inputs
	// Before are the settings that it has now.
	Before clusterspec.Settings
	// NewRelease says that it has not been given the spec's release before.
	NewRelease bool
	// From is the release that runs, if the spec's is an upgrade from that.
	From *v1beta1.PinnedRelease
}

// A Run is one start of one component.
type Run struct {
	Component string
	Release   v1beta1.PinnedRelease
	Emulate   string
	// Upgrade says that the release is the one that an upgrade moves to.
	Upgrade bool
}

func (c Change) settings() clusterspec.Settings {
	return clusterspec.SettingsOf(&c.Spec.ClusterSettings, &c.Spec.Hangar.HangarSpec, c.Inputs.Files)
}

// Runs lists each way in which a component would start with settings that it has not had. Most changes have none.
func (c Change) Runs() (runs []Run) {
	target := c.Spec.Hangar.Release
	for _, component := range slices.Concat([]string{v1beta1.Etcd}, release.ControlPlanePrograms(),
		release.OpenShiftPrograms()) {
		settings := c.settings().For(component)
		changed := !slices.EqualFunc(settings, c.Before.For(component), same)
		switch {
		case len(settings) == 0 || !changed && !c.NewRelease:
		case c.From == nil || component == v1beta1.Etcd: // etcd is Hangar's, whatever the release
			runs = append(runs, Run{Component: component, Release: target})
		default:
			// The old binaries get the settings first, and again after a rollback.
			if changed {
				runs = append(runs, Run{Component: component, Release: *c.From})
			}
			runs = append(runs, Run{Component: component, Release: target, Upgrade: true})
			emulate := lifecycle.Emulation(*c.From, target)
			if emulate != "" && slices.Contains(release.ControlPlanePrograms(), component) {
				runs = append(runs, Run{Component: component, Release: target, Emulate: emulate, Upgrade: true})
			}
		}
	}
	return runs
}

// same leaves out the field, which moves when another entry of a list is removed.
func same(a, b clusterspec.Setting) bool { return a.Name == b.Name && a.Value == b.Value }

// A Checker carries out dry runs as a runtime's tasks.
type Checker struct {
	runtime runtime.Runtime
	slots   *semaphore.Weighted
}

// NewChecker returns one for a runtime.
func NewChecker(rt runtime.Runtime) *Checker {
	return &Checker{runtime: rt, slots: semaphore.NewWeighted(maxRuns)}
}

// A Result says why a change cannot be made. It is zero if the change can.
type Result struct {
	Problems problem.List
	// OnlyUpgrade says that the release which runs takes the settings.
	OnlyUpgrade bool
}

// Check carries out a change's runs. An error means that one of them could not be carried out.
func (k *Checker) Check(ctx context.Context, plane runtime.Plane, change Change) (Result, error) {
	runs := change.Runs()
	messages := make([]string, len(runs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxRunsOfCluster)
	for i, run := range runs {
		group.Go(func() error {
			return async.Recover(ctx, func() (err error) {
				messages[i], err = k.startError(ctx, plane, change, run)
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	var result Result
	refusedNow := false
	for i, run := range runs {
		if messages[i] == "" {
			continue
		}
		refusedNow = refusedNow || !run.Upgrade
		found := change.describe(run, messages[i])
		if !slices.ContainsFunc(result.Problems, func(p problem.Problem) bool { return p.Field == found.Field }) {
			result.Problems = append(result.Problems, found)
		}
	}
	result.OnlyUpgrade = len(result.Problems) > 0 && !refusedNow
	return result, nil
}

// startError returns what a component says against its settings, or "".
func (k *Checker) startError(ctx context.Context, plane runtime.Plane, change Change, run Run) (string, error) {
	cluster := plan.Cluster{
		Distribution: distro.Of(change.Spec.Hangar.Release),
		Spec:         change.Spec.DeepCopy(),
		Inputs:       change.Inputs,
		Release:      run.Release,
		Emulate:      run.Emulate,
	}
	cluster.Topology.MaxReplicas = k.runtime.Capabilities().MaxReplicas
	message, err := k.start(ctx, plane, cluster, run.Component)
	if message == "" || err != nil {
		return "", err
	}
	// If it fails in the same way with no settings, the fault is the release's, and an upgrade's trial deals with that.
	clusterspec.Settings{}.PutInto(&cluster.Spec.ClusterSettings, &cluster.Spec.Hangar.HangarSpec, &cluster.Inputs.Files)
	without, err := k.start(ctx, plane, cluster, run.Component)
	if without == message || err != nil {
		return "", err
	}
	return message, nil
}

var errorPrefix = regexp.MustCompile(`^([Ee]rror|hangar): `)

// start returns a component's termination message, or "" if it got to the end of its dry run.
func (k *Checker) start(ctx context.Context, plane runtime.Plane, cluster plan.Cluster, component string) (string, error) {
	if err := k.slots.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer k.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	port, err := freePort(ctx)
	if err != nil {
		return "", err
	}
	task, err := cluster.DryRun(component, port)
	if err != nil || len(task.Steps) == 0 {
		return "", err
	}
	_, err = k.runtime.Run(ctx, plane, task)
	exit, exited := errors.AsType[*runtime.ExitError](err)
	switch {
	case err == nil, exited && strings.Contains(exit.Message, plan.EndOfDryRun):
		return "", nil
	case !exited, exit.Killed(), strings.Contains(exit.Message, "address already in use"):
		return "", fmt.Errorf("the dry run of %s: %w", component, err)
	case exit.Message == "":
		return fmt.Sprint("exit status ", exit.Status), nil
	}
	if unquoted, err := strconv.Unquote(exit.Message); err == nil {
		return unquoted, nil
	}
	return errorPrefix.ReplaceAllString(exit.Message, ""), nil
}

// freePort finds one that is free on this machine. In a pod, any is.
func freePort(ctx context.Context) (int32, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	address, _ := listener.Addr().(*net.TCPAddr)
	return int32(address.Port), listener.Close()
}

func (c Change) describe(run Run, message string) problem.Problem {
	who := run.Component + " " + run.Release.Program(run.Component).Version
	fix := "correct or remove it"
	switch {
	case run.Component == v1beta1.Etcd:
		who = v1beta1.Etcd
	case run.Emulate != "":
		who += ", emulating " + run.Emulate + " in the upgrade's trial,"
		fix = "remove it until the upgrade has ended"
	case run.Upgrade:
		fix = "correct or remove it, and the upgrade goes on"
	case c.From != nil:
		fix = "correct it, or remove it until the upgrade has ended"
	}
	return problem.Problem{
		Field: strings.Join(c.likelyFields(run.Component, message), ", "),
		Cause: fmt.Sprintf("%s would not start: %s", who, strings.Join(strings.Fields(message), " ")),
		Fix:   fix,
	}
}

// likelyFields are the fields of the settings that a message names or, failing that, of those that are new, or of all.
func (c Change) likelyFields(component, message string) []string {
	words := regexp.MustCompile(`[A-Za-z0-9][-A-Za-z0-9]*`).FindAllString(message, -1)
	before := c.Before.For(component)
	var named, added, all []string
	for _, s := range c.settings().For(component) {
		all = append(all, s.Field)
		if slices.Contains(words, s.Name) {
			named = append(named, s.Field)
		}
		if !slices.ContainsFunc(before, func(old clusterspec.Setting) bool { return same(s, old) }) {
			added = append(added, s.Field)
		}
	}
	switch {
	case len(named) > 0:
		return named
	case len(added) > 0:
		return added
	}
	return all
}
