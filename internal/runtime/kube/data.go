package kube

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/runtime"
)

// checkData compares what a plane is said to be with what is known of a workload's volumes.
func (r *Runtime) checkData(ctx context.Context, plane runtime.Plane, name string) error {
	if plane.Restoring {
		return nil
	}
	if !plane.Initialized {
		return r.checkNew(ctx, plane, name)
	}
	var pods corev1.PodList
	err := r.client.List(ctx, &pods, client.InNamespace(plane.Namespace), client.MatchingLabels(podsOf(plane, name)))
	if err != nil {
		return err
	}
	return dataLostIn(pods.Items)
}

// checkNew goes by the StatefulSet, since a claim is made before its plane is initialized.
func (r *Runtime) checkNew(ctx context.Context, plane runtime.Plane, name string) error {
	claim, err := r.anyClaim(ctx, plane, name)
	if claim == nil || err != nil {
		return err
	}
	_, ran, err := find(ctx, r, &appsv1.StatefulSet{ObjectMeta: named(plane, name)})
	if err != nil {
		return err
	}
	if ran || claim.Labels[PlaneLabel] != plane.ID {
		return fmt.Errorf("%w: the PersistentVolumeClaim %s/%s has been in use\n"+
			"  put back the Secret with its keys, or restore a backup with --replace",
			runtime.ErrUnexpectedData, claim.Namespace, claim.Name)
	}
	return nil
}

// dataLostIn returns an error if every member refuses its volume. Only a pod can look into one, and a member that has
// lost its data is sent the others'.
func dataLostIn(members []corev1.Pod) error {
	var err error
	for i := range members {
		message := dataLostMessage(&members[i])
		if message == "" {
			return nil
		}
		if err == nil {
			err = fmt.Errorf("%w: the pod %s says: %s", runtime.ErrDataLost, members[i].Name, message)
		}
	}
	return err
}

func dataLostMessage(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		ended := container.State.Terminated
		if ended == nil {
			ended = container.LastTerminationState.Terminated
		}
		if !container.Ready && ended != nil && strings.Contains(ended.Message, datadir.NeverEmpty) {
			return strings.TrimPrefix(supervisor.TerminationMessage(ended.Message), "hangar: ")
		}
	}
	return ""
}
