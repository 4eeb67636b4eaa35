package cli

import (
	"context"
	"fmt"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A doneFunc is called with an object at each change, and with nil once it is gone.
type doneFunc[T client.Object] func(T) (done bool, err error)

// follow watches an object until check says that it is done. It survives a restart of the management API.
func follow[T client.Object](
	ctx context.Context, m *management, object T, kind client.ObjectList, timeout time.Duration, check doneFunc[T],
) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s", timeout))
		defer cancel()
	}
	for lastSeen := time.Now(); ; {
		var gone T
		now := reflect.New(reflect.TypeOf(object).Elem()).Interface().(T)
		err := m.Get(ctx, client.ObjectKeyFromObject(object), now)
		if isAbsent(err) || err == nil && now.GetUID() != object.GetUID() {
			_, err := check(gone)
			return err
		}
		if err == nil {
			if done, err := watchFrom(ctx, m, now, kind, check); done || err != nil {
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
func watchFrom[T client.Object](
	ctx context.Context, m *management, object T, kind client.ObjectList, check doneFunc[T],
) (bool, error) {
	if done, err := check(object); done || err != nil {
		return true, err
	}
	changes, err := m.watcher.Watch(ctx, kind, client.InNamespace(object.GetNamespace()),
		client.MatchingFields{"metadata.name": object.GetName()},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: object.GetResourceVersion()}})
	if err != nil {
		return false, nil // the caller's next read tells what is wrong
	}
	defer changes.Stop()
	for event := range changes.ResultChan() {
		changed, ok := event.Object.(T)
		if !ok {
			break
		}
		if event.Type == watch.Deleted {
			changed = *new(T)
		}
		if done, err := check(changed); done || err != nil {
			return true, err
		}
	}
	return false, nil
}
