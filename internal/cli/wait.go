package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/problem"
)

// A judge is shown a cluster at each change, and nil once it is gone.
type judge func(hc *v1beta1.HostedCluster) (done bool, err error)

// follow watches a cluster until the judge is done. It sits out a restart of the management API.
func (m *management) follow(ctx context.Context, hc *v1beta1.HostedCluster, timeout time.Duration, see judge) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s", timeout))
		defer cancel()
	}
	for lastSeen := time.Now(); ; {
		var now v1beta1.HostedCluster
		err := m.Get(ctx, client.ObjectKeyFromObject(hc), &now)
		if isAbsent(err) || err == nil && now.UID != hc.UID {
			_, err := see(nil)
			return err
		} else if err == nil {
			if done, err := m.watchFrom(ctx, &now, see); done || err != nil {
				return err
			}
			lastSeen = time.Now()
		} else if ctx.Err() == nil && time.Since(lastSeen) > requestTimeout {
			return m.explain(err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// watchFrom returns false and no error when the watch breaks off.
func (m *management) watchFrom(ctx context.Context, hc *v1beta1.HostedCluster, see judge) (bool, error) {
	if done, err := see(hc); done || err != nil {
		return true, err
	}
	changes, err := m.watcher.Watch(ctx, &v1beta1.HostedClusterList{}, client.InNamespace(hc.Namespace), client.MatchingFields{"metadata.name": hc.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: hc.ResourceVersion}})
	if err != nil {
		return false, nil // the caller's next read tells what is wrong
	}
	defer changes.Stop()
	for event := range changes.ResultChan() {
		changed, ok := event.Object.(*v1beta1.HostedCluster)
		if !ok {
			break
		} else if event.Type == watch.Deleted {
			changed = nil
		}
		if done, err := see(changed); done || err != nil {
			return true, err
		}
	}
	return false, nil
}

// current returns a condition if it is about the cluster's present spec and has that status.
func current(hc *v1beta1.HostedCluster, kind string, status metav1.ConditionStatus) *metav1.Condition {
	if c := meta.FindStatusCondition(hc.Status.Conditions, kind); c != nil && c.Status == status && c.ObservedGeneration == hc.Generation {
		return c
	}
	return nil
}

// awaitUsable returns the cluster once it can be used, or fails as soon as it is known why it cannot.
func (m *management) awaitUsable(ctx context.Context, hc *v1beta1.HostedCluster, timeout time.Duration, p *progress) (*v1beta1.HostedCluster, error) {
	waiting := "waiting for the operator"
	err := m.follow(ctx, hc, timeout, func(now *v1beta1.HostedCluster) (bool, error) {
		if now == nil || now.DeletionTimestamp != nil {
			return false, errors.New("it was deleted")
		}
		hc = now
		if c := current(hc, v1beta1.Degraded, metav1.ConditionTrue); c != nil {
			return false, errors.New(problem.Unfold(c.Message))
		}
		if current(hc, v1beta1.Available, metav1.ConditionTrue) != nil && current(hc, v1beta1.Progressing, metav1.ConditionFalse) != nil {
			return true, nil
		}
		if c := current(hc, v1beta1.ReconciliationActive, metav1.ConditionFalse); c != nil && hc.Spec.PausedUntil.Endless() {
			return false, errors.New(problem.Unfold(c.Message))
		} else if c != nil {
			waiting = c.Message
		} else if c := current(hc, v1beta1.Progressing, metav1.ConditionTrue); c != nil {
			waiting = c.Message
		}
		p.step(hc.Name + ": " + waiting)
		return false, nil
	})
	if err != nil {
		return nil, fmt.Errorf("cluster %s is not as its spec asks: %w\n`hangar status %s` says more. The cluster stays, and goes on by itself once the cause is mended", hc.Name, err, words(hc))
	}
	return hc, nil
}
