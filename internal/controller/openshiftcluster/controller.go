// Package openshiftcluster keeps the HostedCluster and the NodePool that each OpenShiftCluster stands for.
package openshiftcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/api/hypershift/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/release"
)

type reconciler struct {
	client       client.Client
	live         client.Reader
	architecture string
}

// Setup adds the controller to a manager. First pools get the management side's architecture.
func Setup(mgr manager.Manager, architecture string) error {
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.OpenShiftCluster{}).Owns(&v1beta1.HostedCluster{}).Owns(&v1beta1.NodePool{}).
		Complete(&reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), architecture: architecture})
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	short, hc, pool := &v1alpha1.OpenShiftCluster{}, &v1beta1.HostedCluster{}, &v1beta1.NodePool{}
	if err := r.client.Get(ctx, request.NamespacedName, short); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	for _, child := range []client.Object{hc, pool} {
		if err := r.client.Get(ctx, request.NamespacedName, child); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	if short.DeletionTimestamp != nil {
		return report.Result(r.finalize(ctx, short, hc), 0)
	}
	if before := short.DeepCopy(); controllerutil.AddFinalizer(short, v1beta1.Finalizer) {
		if err := r.client.Patch(ctx, short, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return report.Result(err, 0)
		}
	}
	stored := short.DeepCopy()
	err := r.keep(ctx, short, hc, pool)
	if report.Raced(err) {
		return report.Result(err, 0)
	}
	deriveStatus(short, hc, err)
	return report.Result(cmp.Or(report.WriteStatus(ctx, r.client, stored, short), err), 0)
}

func (r *reconciler) keep(ctx context.Context, short *v1alpha1.OpenShiftCluster, hc *v1beta1.HostedCluster, pool *v1beta1.NodePool) error {
	for kind, child := range map[string]client.Object{"HostedCluster": hc, "NodePool": pool} {
		if child.GetUID() != "" && !metav1.IsControlledBy(child, short) {
			return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Recheck: 3 * time.Second,
				Err: fmt.Errorf("a %s called %s exists and is not this object's\n  delete one of the two", kind, short.Name)}
		}
	}
	if hc.DeletionTimestamp != nil {
		return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "the HostedCluster is being deleted, and will be made anew"}
	}
	image := cmp.Or(short.Spec.Release.Image, hc.Spec.Release.Image)
	if image == "" {
		var err error
		if image, err = owned.ManagementConfig(ctx, r.live, "ClusterVersion", "version", "status", "desired", "image"); err != nil {
			return err
		}
	}
	newCluster, newPool := resolve.Expand(short, cmp.Or(image, release.BuiltinPrefix+release.DefaultVersion), r.architecture)
	oldCluster, oldPool := hc.DeepCopy(), pool.DeepCopy()
	resolve.Follow(short, hc, pool)
	err := errors.Join(r.write(ctx, short, newCluster, oldCluster, hc), r.write(ctx, short, newPool, oldPool, pool))
	if apierrors.IsInvalid(err) {
		return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Err: err}
	}
	return err
}

// write creates fresh if there is no old object, and else writes only what changed.
func (r *reconciler) write(ctx context.Context, short *v1alpha1.OpenShiftCluster, fresh, old, changed client.Object) error {
	if old.GetUID() == "" {
		fresh.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(short, v1alpha1.GroupVersion.WithKind("OpenShiftCluster"))})
		return r.client.Create(ctx, fresh)
	} else if equality.Semantic.DeepEqual(old, changed) {
		return nil
	}
	return r.client.Patch(ctx, changed, client.MergeFrom(old))
}

// finalize waits for the cluster to go, which takes its pools along.
func (r *reconciler) finalize(ctx context.Context, short *v1alpha1.OpenShiftCluster, hc *v1beta1.HostedCluster) error {
	if metav1.IsControlledBy(hc, short) && !controllerutil.ContainsFinalizer(short, metav1.FinalizerOrphanDependents) {
		if hc.DeletionTimestamp != nil {
			return nil
		}
		return client.IgnoreNotFound(r.client.Delete(ctx, hc))
	}
	if !controllerutil.RemoveFinalizer(short, v1beta1.Finalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.client.Update(ctx, short))
}

func deriveStatus(short *v1alpha1.OpenShiftCluster, hc *v1beta1.HostedCluster, err error) {
	status := &short.Status
	status.ObservedGeneration = short.Generation
	conditions := report.Conditions{List: &status.Conditions, Generation: short.Generation}
	var broken, impaired report.Verdict
	underway := report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for the HostedCluster"}
	if !metav1.IsControlledBy(hc, short) || hc.Status.ObservedGeneration == 0 {
		status.Kubeconfig, status.Version = nil, nil
		conditions.Set(v1beta1.Available, false, underway.Reason, underway.Message)
	} else if status.Kubeconfig, status.Version = hc.Status.Kubeconfig, hc.Status.Version; hc.Status.ObservedGeneration == hc.Generation {
		broken, underway, impaired = conditions.Mirror(hc.Status.Conditions)
	}
	status.Ready = meta.IsStatusConditionTrue(status.Conditions, v1beta1.Available)
	conditions.Conclude(err, broken, underway, impaired)
}
