package guest

import (
	"context"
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
	// installing applies all that it can, in no order, and deletes nothing.
	installing mode = iota
	// updating finishes each run level, and waits for its objects to be healthy, before the next.
	updating
	// mending keeps a finished release applied.
	mending
)

const parallelGroups = 16

// A holdup is a manifest that is not done.
type holdup struct {
	id  manifests.ID
	why string
	// failed is false for one that only waits.
	failed bool
}

// An outcome is what one pass achieved.
type outcome struct {
	version     *clusterVersion
	done, total int
	left        []holdup
	// degraded are operators that hold nothing up.
	degraded   []holdup
	objections []string
	progressed bool
}

func (s *syncer) mode() mode {
	switch history := s.report.Version.History; {
	case history[0].State == v1beta1.CompletedUpdate:
		return mending
	case len(history) > 1:
		return updating
	}
	return installing
}

func (s *syncer) pass(ctx context.Context) (result outcome, err error) {
	before := s.objects.firsts.Load()
	defer func() { result.progressed = s.objects.firsts.Load() > before }()
	if result.left, err = s.applyAll(ctx, s.definitions, false); err != nil || len(result.left) > 0 {
		return result, err
	} else if result.version, result.left, err = s.bootstrap(ctx); err != nil || len(result.left) > 0 {
		return result, err
	} else if result.left, err = s.found(ctx); err != nil || len(result.left) > 0 {
		return result, err
	}
	selector, mode := s.Selector, s.mode()
	selector.Overrides = result.version.Spec.Overrides
	selected := append(slices.Clone(s.others), slices.DeleteFunc(selector.Select(s.all), func(m manifests.Manifest) bool {
		return m.Deletes() && mode != updating || slices.ContainsFunc(s.others, func(own manifests.Manifest) bool { return own.GetName() == m.GetName() && own.ID() == m.ID() })
	})...)
	selected = append(assumedNamespaces(selected), selected...)
	result.total = len(selected)
	levels := selected.Levels()
	if mode != updating {
		levels = []manifests.Level{slices.Concat(levels...)}
	}
	for _, level := range levels {
		if held, err := s.applyLevel(ctx, level, mode, &result); err != nil {
			return result, err
		} else if held {
			break
		}
	}
	result.objections, err = s.objections(ctx, result.version)
	return result, err
}

// applyLevel does namespaces and CRDs first. It reports whether later levels have to wait.
func (s *syncer) applyLevel(ctx context.Context, level manifests.Level, mode mode, result *outcome) (held bool, err error) {
	var mu sync.Mutex
	for _, foundations := range []bool{true, false} {
		groups, ctx := errgroup.WithContext(ctx)
		groups.SetLimit(parallelGroups)
		apply := func(group manifests.Manifests) error {
			for _, m := range group {
				if m.IsFoundation() != foundations {
					continue
				}
				h, blocks, err := s.applyOne(ctx, m, mode)
				if err != nil {
					return err
				}
				mu.Lock()
				result.note(h, blocks, mode)
				stop := mode == updating && blocks
				held = held || stop
				mu.Unlock()
				if stop {
					break
				}
			}
			return nil
		}
		for _, group := range level {
			groups.Go(func() error {
				return async.Recover(ctx, func() error { return apply(group) })
			})
		}
		if err := groups.Wait(); err != nil || held {
			return held, err
		}
	}
	return false, nil
}

func (o *outcome) note(h *holdup, blocks bool, mode mode) {
	switch {
	case h == nil:
		o.done++
	case h.failed && !blocks && mode == installing:
		o.done, o.degraded = o.done+1, append(o.degraded, *h)
	default:
		o.left = append(o.left, *h)
	}
}

// applyOne returns an error only when the guest cannot be reached. A missing API or namespace blocks
// nothing, since a later level or an operator may bring it.
func (s *syncer) applyOne(ctx context.Context, m manifests.Manifest, mode mode) (_ *holdup, blocks bool, _ error) {
	live, err := s.objects.ensure(ctx, m)
	switch {
	case unreachable(err):
		return nil, false, err
	case meta.IsNoMatchError(err):
		return &holdup{id: m.ID(), why: "its API " + m.GetAPIVersion() + " is not served"}, false, nil
	case apierrors.IsServiceUnavailable(err):
		return &holdup{id: m.ID(), why: "the server of its API " + m.GetAPIVersion() + " does not answer"}, false, nil
	case apierrors.IsNotFound(err):
		return &holdup{id: m.ID(), why: err.Error()}, false, nil
	case err != nil:
		return &holdup{id: m.ID(), why: err.Error(), failed: true}, true, nil //nolint:nilerr // it is this object's outcome, not the pass's
	case live == nil:
		return nil, false, nil
	}
	why, failed, blocks := judge(m, live, mode)
	if why == "" {
		return nil, false, nil
	}
	return &holdup{id: m.ID(), why: why, failed: failed}, blocks, nil
}
