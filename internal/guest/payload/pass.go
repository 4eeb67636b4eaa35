package payload

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// A mode says how strict a pass is.
type mode int

const (
	// installing applies all that it can, in no order.
	installing mode = iota
	// updating finishes each run level, and waits for its objects to be healthy, before the next.
	updating
	// reconciling keeps a finished release applied.
	reconciling
)

const parallelGroups = 16

// A cause says why a manifest is not done. They are in the order of their severity.
type cause int

const (
	// notServed is for a missing API or namespace. That blocks nothing, since a later level or an operator may bring it.
	notServed cause = iota
	// notReady and failing are what the object's own status says.
	notReady
	failing
	// refused is the API server's answer.
	refused
)

// A holdup is a manifest that is not done.
type holdup struct {
	id    manifests.ID
	why   string
	cause cause
}

// An outcome is what one pass achieved.
type outcome struct {
	version     *clusterVersion
	done, total int
	// applied counts the manifests that the API server has taken, done or not.
	applied int
	left    []holdup
	// degraded are operators that hold nothing up, and unpruned the objects that could not be deleted.
	degraded, unpruned []holdup
	// unavailable are the workloads that lack pods.
	unavailable map[manifests.ID]*observed
	objections  []string
	operators   []v1beta1.OperatorStatus
	observed    map[string]json.RawMessage
	progressed  bool
	// asked says that the pass got as far as those three.
	asked bool
}

func (s *session) mode() mode {
	history := s.report.Version.History
	switch {
	case history[0].State == v1beta1.CompletedUpdate:
		return reconciling
	case len(history) > 1:
		return updating
	}
	return installing
}

func (s *session) pass(ctx context.Context) (*outcome, error) {
	result := &outcome{unavailable: map[manifests.ID]*observed{}}
	before := s.applier.firsts.Load()
	err := s.applyFoundation(ctx, result)
	if err == nil && len(result.left) == 0 {
		err = s.applyPayload(ctx, result)
	}
	result.progressed = s.applier.firsts.Load() > before
	return result, err
}

// applyFoundation makes what every other manifest may count on, and ends at the first step that is not done.
func (s *session) applyFoundation(ctx context.Context, result *outcome) error {
	if s.foundation == nil {
		var err error
		if s.hasVersion, err = s.needsClusterVersion(ctx); err != nil {
			return err
		}
		if err := s.completeOwn(ctx); err != nil {
			return err
		}
		s.addFoundation(s.Target)
	}
	// These depend on nothing, and are established side by side.
	for _, m := range s.definitions {
		if _, err := s.applyInOrder(ctx, result, m); err != nil {
			return err
		}
	}
	if len(result.left) > 0 {
		return nil
	}
	if done, err := s.applyInOrder(ctx, result, s.foundation...); !done {
		return err
	}
	for _, m := range s.operatorsCRD {
		if _, err := s.applier.ensure(ctx, m); err != nil {
			return fmt.Errorf("%s: %w", m.ID(), err)
		}
	}
	version, err := s.readClusterVersion(ctx)
	if err != nil {
		return err
	}
	result.version = version
	if done, err := s.applyInOrder(ctx, result, s.prerequisites...); !done {
		return err
	}
	if s.OpenShift != nil {
		next := s.report
		next.Payload.Bootstrapped = true
		next.Payload.Kubeadmin = s.OpenShift.Kubeadmin
		s.update(next)
	}
	return nil
}

// applyInOrder ends at the first manifest that is not done.
func (s *session) applyInOrder(ctx context.Context, result *outcome, all ...manifests.Manifest) (done bool, _ error) {
	for _, m := range all {
		_, h, err := s.applyOne(ctx, m, installing)
		if err != nil {
			return false, err
		}
		if h != nil {
			result.left = append(result.left, *h)
			return false, nil
		}
	}
	return true, nil
}

func (s *session) applyPayload(ctx context.Context, result *outcome) error {
	if err := s.recordInventory(ctx, result); err != nil {
		return err
	}
	mode := s.mode()
	selected := s.selected(result.version.Spec.Overrides, mode)
	result.total = len(selected)
	levels := selected.Levels()
	if mode != updating {
		levels = []manifests.Level{slices.Concat(levels...)}
	}
	for _, level := range levels {
		blocked, err := s.applyLevel(ctx, level, mode, result)
		if err != nil {
			return err
		}
		if blocked {
			break
		}
	}
	if err := s.prune(ctx, result); err != nil {
		return err
	}
	err := s.askOperators(ctx, result)
	if err == nil && s.OpenShift != nil {
		result.observed, err = s.observe(ctx, selected)
	}
	result.asked = err == nil
	return err
}

// applyLevel does namespaces and CRDs first. It reports whether later levels have to wait.
func (s *session) applyLevel(ctx context.Context, level manifests.Level, mode mode, result *outcome) (blocked bool, _ error) {
	var mu sync.Mutex
	applyGroup := func(ctx context.Context, group manifests.Manifests, foundations bool) error {
		for _, m := range group {
			if m.IsFoundation() != foundations {
				continue
			}
			live, h, err := s.applyOne(ctx, m, mode)
			if err != nil {
				return err
			}
			blocks := mode == updating && h != nil && h.cause != notServed
			mu.Lock()
			result.add(m.ID(), live, h, mode)
			blocked = blocked || blocks
			mu.Unlock()
			if blocks {
				break
			}
		}
		return nil
	}
	for _, foundations := range []bool{true, false} {
		groups, ctx := errgroup.WithContext(ctx)
		groups.SetLimit(parallelGroups)
		for _, group := range level {
			groups.Go(func() error {
				return async.Recover(ctx, func() error { return applyGroup(ctx, group, foundations) })
			})
		}
		if err := groups.Wait(); err != nil || blocked {
			return blocked, err
		}
	}
	return false, nil
}

func (o *outcome) add(id manifests.ID, live *observed, h *holdup, mode mode) {
	if h == nil || live != nil {
		o.applied++
	}
	if live != nil && live.lacksPods(id) {
		o.unavailable[id] = live
	}
	switch {
	case h == nil:
		o.done++
	case h.cause == failing && mode == installing:
		o.done++
		o.degraded = append(o.degraded, *h)
	default:
		o.left = append(o.left, *h)
	}
}

// applyOne returns an error only when the cluster cannot be reached. Any other is this one object's holdup.
func (s *session) applyOne(ctx context.Context, m manifests.Manifest, mode mode) (*observed, *holdup, error) {
	live, err := s.ensure(ctx, m)
	if isUnreachable(err) {
		return nil, nil, err
	}
	h := holdup{id: m.ID(), cause: notServed}
	switch {
	case meta.IsNoMatchError(err):
		h.why = "its API " + m.GetAPIVersion() + " is not served"
	case apierrors.IsServiceUnavailable(err):
		h.why = "the server of its API " + m.GetAPIVersion() + " does not answer"
	case apierrors.IsNotFound(err):
		h.why = err.Error()
	case err != nil:
		h.why, h.cause = err.Error(), refused
	case live != nil:
		h.why, h.cause = evaluate(m, live, mode)
	}
	if h.why == "" {
		return live, nil, nil
	}
	return live, &h, nil
}
