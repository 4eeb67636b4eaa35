package kube

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/runtime"
)

// How long some troubles are taken for a cluster's ordinary delay.
const (
	claimPatience    = 10 * time.Second
	schedulePatience = time.Minute
	// never is the patience with a trouble that may well pass.
	never = time.Duration(math.MaxInt64)
)

// trouble says why a pod is not ready, if that is known, and whether it takes a person.
func (r *Runtime) trouble(ctx context.Context, plane runtime.Plane, pod *corev1.Pod) (message string, failing bool) {
	if message, failing := r.claimTrouble(ctx, plane, pod); message != "" {
		return message, failing
	}
	message, patience := Trouble(pod)
	return message, patience != never && r.overdue(plane.ID, pod.CreationTimestamp, patience)
}

// Trouble says in plain words why a pod is not ready, or "", and how old it may get before that takes a person.
func Trouble(pod *corev1.Pod) (message string, patience time.Duration) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			why, _, _ := strings.Cut(c.Message, " preemption:")
			return fmt.Sprintf("cannot be scheduled: %s\n  add a node that suits it, or check its nodeSelector and tolerations", why), schedulePatience
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{}), cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case c.Ready:
		case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName"}, waiting.Reason):
			return fmt.Sprintf("cannot pull its image on the node %s: %.600s\n  check that the nodes reach and trust that registry, and the pull secret", pod.Spec.NodeName, waiting.Message), 0
		case strings.HasPrefix(waiting.Reason, "CreateContainer"):
			return fmt.Sprintf("cannot be started: %.600s", waiting.Message), schedulePatience
		case ended != nil:
			message = fmt.Sprintf("ended (exit status %d); its last words: %q", ended.ExitCode, supervisor.LastWords(ended.Message))
			if ended.Reason == "OOMKilled" {
				message = "ran out of memory\n  raise its limit, or give its node more"
			}
			// One end is no crash loop, and neither is one after a long run.
			if short := ended.StartedAt.Unix() <= 0 || ended.FinishedAt.Sub(ended.StartedAt.Time) < 10*time.Minute; short && (c.RestartCount > 1 || c.RestartCount == 1 && c.State.Running == nil) {
				return message, 0
			}
			return message, never
		}
	}
	return "", never
}

func (r *Runtime) claimTrouble(ctx context.Context, plane runtime.Plane, pod *corev1.Pod) (message string, failing bool) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, found, _ := find(ctx, r, &corev1.PersistentVolumeClaim{ObjectMeta: named(plane, volume.PersistentVolumeClaim.ClaimName)})
		if !found || claim.Status.Phase == corev1.ClaimBound {
			continue
		}
		if class := *cmp.Or(claim.Spec.StorageClassName, new("")); class == "" {
			message = "has no volume, since the management cluster has no default StorageClass\n  mark one as the default, or create the cluster anew with storageClassName"
		} else if apierrors.IsNotFound(r.live.Get(ctx, client.ObjectKey{Name: class}, &storagev1.StorageClass{})) {
			message = fmt.Sprintf("has no volume, since there is no StorageClass %q\n  create it, or create the cluster anew with another storageClassName", class)
		}
		return message, message != "" && r.overdue(plane.ID, claim.CreationTimestamp, claimPatience)
	}
	return "", false
}
