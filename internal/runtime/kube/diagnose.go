package kube

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/runtime"
)

// How long some problems are taken for a cluster's ordinary delay.
const (
	claimTimeout    = 10 * time.Second
	scheduleTimeout = time.Minute
	// never is the timeout of a problem that may well pass.
	never = time.Duration(math.MaxInt64)
)

// diagnose says why a pod is not ready, if that is known, and whether it takes a person.
func (r *Runtime) diagnose(ctx context.Context, plane runtime.Plane, pod *corev1.Pod) (message string, failing bool) {
	if message, failing := r.diagnoseClaim(ctx, plane, pod); message != "" {
		return message, failing
	}
	message, timeout := Diagnose(pod)
	return message, timeout != never && r.overdue(plane.ID, pod.CreationTimestamp, timeout)
}

// Diagnose says in plain words why a pod is not ready, or "", and how old it may get before that takes a person.
func Diagnose(pod *corev1.Pod) (message string, timeout time.Duration) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			why, _, _ := strings.Cut(c.Message, " preemption:")
			const fix = "add a node that suits it, or check its nodeSelector and tolerations"
			return fmt.Sprintf("cannot be scheduled: %s\n  %s", why, fix), scheduleTimeout
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := ptr.Deref(c.State.Waiting, corev1.ContainerStateWaiting{})
		ended := c.State.Terminated
		if ended == nil {
			ended = c.LastTerminationState.Terminated
		}
		switch {
		case c.Ready:
		case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName"}, waiting.Reason):
			const fix = "check that the nodes reach and trust that registry, and the pull secret"
			return fmt.Sprintf("cannot pull its image on the node %s: %.600s\n  %s", pod.Spec.NodeName, waiting.Message, fix), 0
		case strings.HasPrefix(waiting.Reason, "CreateContainer"):
			return fmt.Sprintf("cannot be started: %.600s", waiting.Message), scheduleTimeout
		case ended != nil:
			return diagnoseExit(c, ended)
		}
	}
	return "", never
}

func diagnoseExit(c corev1.ContainerStatus, ended *corev1.ContainerStateTerminated) (string, time.Duration) {
	message := fmt.Sprintf("ended (exit status %d); termination message: %q", ended.ExitCode, supervisor.TerminationMessage(ended.Message))
	if ended.Reason == "OOMKilled" {
		message = "ran out of memory\n  raise its limit, or give its node more"
	}
	// One exit is no crash loop, and neither is one after a long run.
	short := ended.StartedAt.Unix() <= 0 || ended.FinishedAt.Sub(ended.StartedAt.Time) < 10*time.Minute
	repeated := c.RestartCount > 1 || c.RestartCount == 1 && c.State.Running == nil
	if short && repeated {
		return message, 0
	}
	return message, never
}

func (r *Runtime) diagnoseClaim(ctx context.Context, plane runtime.Plane, pod *corev1.Pod) (message string, failing bool) {
	for _, volume := range pod.Spec.Volumes {
		source := volume.PersistentVolumeClaim
		if source == nil {
			continue
		}
		claim, found, _ := find(ctx, r, &corev1.PersistentVolumeClaim{ObjectMeta: named(plane, source.ClaimName)})
		if !found || claim.Status.Phase == corev1.ClaimBound {
			continue
		}
		class := ptr.Deref(claim.Spec.StorageClassName, "")
		if class == "" {
			message = "has no volume, since the management cluster has no default StorageClass\n" +
				"  mark one as the default, or create the cluster anew with storageClassName"
		} else if apierrors.IsNotFound(r.live.Get(ctx, client.ObjectKey{Name: class}, &storagev1.StorageClass{})) {
			message = fmt.Sprintf("has no volume, since there is no StorageClass %q\n"+
				"  create it, or create the cluster anew with another storageClassName", class)
		}
		return message, message != "" && r.overdue(plane.ID, claim.CreationTimestamp, claimTimeout)
	}
	return "", false
}
