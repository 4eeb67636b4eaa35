package cache

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/internal/lib/async"
)

// Core asks for all objects of a resource of the core group.
func Core(resource string) Query {
	return Query{Resource: corev1.SchemeGroupVersion.WithResource(resource)}
}

// Follow calls sync after each change, and again a while after each failure, until ctx ends.
func Follow(ctx context.Context, name string, changed async.Signal, sync func(context.Context) error) error {
	const retry, timeout = 5 * time.Second, 10 * time.Minute
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-again:
		}
		again = nil
		pass, cancel := context.WithTimeout(ctx, timeout)
		if err := sync(pass); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "cannot serve all of a cluster's "+name)
			again = time.After(retry)
		}
		cancel()
	}
}
