// Package async runs slow work outside of reconciles, with deadlines, backoff and panic recovery.
package async

import (
	"context"
	"fmt"
	"runtime/debug"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Recover runs work, and returns its panic as an error, so that a bug which one cluster meets does not end the
// operator of all. Each goroutine that works for a cluster needs its own call.
func Recover(ctx context.Context, work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("internal error: %v\n  this is a bug in Hangar: report it with the operator's log", value)
			log.FromContext(ctx).Error(err, "recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	return work()
}
