package payload

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// TaskName is that of the task which Sync starts.
const TaskName = "sync the payload"

// failuresTolerated is how many attempts in a row may fail, over about 15 seconds, before the add-ons are unhealthy.
const failuresTolerated = 5

// A RunFunc is Syncer.Run, or a test's stand-in.
type RunFunc func(ctx context.Context, target Target, stored Report, publish func(Report)) error

// Sync has a task keep a cluster at a target, going on from the stored report, and returns the latest.
func Sync(tasks *async.Tasks, run RunFunc, target Target, stored Report, now time.Time) Report {
	// The task of another target may have got further than what is stored.
	if last := async.Peek[*Report](tasks, TaskName).Value; last != nil {
		stored = *last
	}
	latest := stored.begin(target.Release, now)
	input, _ := json.Marshal(target) // it is plain data
	result := async.Do(tasks, async.Task[*Report]{
		Name:    TaskName,
		Input:   fmt.Sprintf("%s %x", cache.Fingerprint(target.Config), sha256.Sum256(input)),
		Timeout: async.NoTimeout,
		Run: func(ctx context.Context, publish func(*Report)) (*Report, error) {
			return nil, run(ctx, target, latest, func(r Report) { publish(&r) })
		},
	})
	if result.Value != nil {
		return result.Value.clone()
	}
	report := latest.clone()
	if result.Err == nil {
		return report
	}
	message := problem.OneLine(result.Err)
	conditions := conditions{&report.Conditions, now}
	conditions.set(v1beta1.ClusterVersionSucceeding, false, reasonFailed, message)
	if report.Applying() {
		conditions.set(v1beta1.ClusterVersionProgressing, true, v1beta1.ReasonWaitingForObjects, message)
	}
	if result.Failures > failuresTolerated {
		conditions.set(v1beta1.AddOnsHealthy, false, v1beta1.ReasonManifestRefused, "the add-ons are not applied: "+message)
	}
	return report
}
