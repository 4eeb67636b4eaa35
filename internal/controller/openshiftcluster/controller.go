// Package openshiftcluster keeps the HostedCluster and the NodePool that each OpenShiftCluster stands for.
package openshiftcluster

import (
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
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/api/hypershift/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
)

// Options are what the controller works with.
type Options struct {
	// Architecture is the management side's, which a first pool gets.
	Architecture string
	// DefaultRelease is for one that names none, where the management cluster has none.
	DefaultRelease string
	Controller     controller.Options
}

type reconciler struct {
	client         client.Client
	live           client.Reader
	architecture   string
	defaultRelease string
}

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager, o Options) error {
	return builder.ControllerManagedBy(mgr).WithOptions(o.Controller).
		For(&v1alpha1.OpenShiftCluster{}).Owns(&v1beta1.HostedCluster{}).Owns(&v1beta1.NodePool{}).
		Complete(&reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), architecture: o.Architecture, defaultRelease: o.DefaultRelease})
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	short := &v1alpha1.OpenShiftCluster{}
	hc := &v1beta1.HostedCluster{}
	pool := &v1beta1.NodePool{}
	if err := r.client.Get(ctx, request.NamespacedName, short); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	for _, child := range []client.Object{hc, pool} {
		if err := r.client.Get(ctx, request.NamespacedName, child); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	if short.DeletionTimestamp != nil && !holdsUp(short, hc) {
		return report.Result(r.removeFinalizer(ctx, short), 0)
	}
	if err := r.addFinalizer(ctx, short); err != nil {
		return report.Result(err, 0)
	}
	stored := short.DeepCopy()
	var err error
	if short.DeletionTimestamp != nil {
		err = r.deleteCluster(ctx, hc)
	} else {
		err = r.expand(ctx, short, hc, pool)
	}
	if report.Raced(err) {
		return report.Result(err, 0)
	}
	deriveStatus(short, hc, err)
	if writeErr := report.WriteStatus(ctx, r.client, stored, short); writeErr != nil {
		return report.Result(writeErr, 0)
	}
	return report.Result(err, 0)
}

func (r *reconciler) addFinalizer(ctx context.Context, short *v1alpha1.OpenShiftCluster) error {
	before := short.DeepCopy()
	if short.DeletionTimestamp != nil || !controllerutil.AddFinalizer(short, v1beta1.Finalizer) {
		return nil
	}
	return r.client.Patch(ctx, short, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// releaseImage is the one that is asked for, else the one in use, else the management cluster's, else the built-in one.
func (r *reconciler) releaseImage(
	ctx context.Context, short *v1alpha1.OpenShiftCluster, hc *v1beta1.HostedCluster,
) (string, error) {
	if short.Spec.Release.Image != "" {
		return short.Spec.Release.Image, nil
	}
	if hc.Spec.Release.Image != "" {
		return hc.Spec.Release.Image, nil
	}
	image, err := owned.ManagementConfig(ctx, r.live, "ClusterVersion", "version", "status", "desired", "image")
	if image != "" || err != nil {
		return image, err
	}
	return r.defaultRelease, nil
}

// expand creates or updates the HostedCluster and the NodePool.
func (r *reconciler) expand(
	ctx context.Context, short *v1alpha1.OpenShiftCluster, hc *v1beta1.HostedCluster, pool *v1beta1.NodePool,
) error {
	for kind, child := range map[string]client.Object{"HostedCluster": hc, "NodePool": pool} {
		if child.GetUID() != "" && !metav1.IsControlledBy(child, short) {
			return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Recheck: 3 * time.Second,
				Err: fmt.Errorf("a %s called %s exists and is not this object's\n  delete one of the two", kind, short.Name)}
		}
	}
	if hc.DeletionTimestamp != nil {
		return &report.Waiting{
			Reason: v1beta1.ReasonDeleting, Message: "the HostedCluster is being deleted, and will be made anew",
		}
	}
	image, err := r.releaseImage(ctx, short, hc)
	if err != nil {
		return err
	}
	newCluster, newPool := resolve.Expand(short, image, r.architecture)
	oldCluster := hc.DeepCopy()
	oldPool := pool.DeepCopy()
	resolve.Follow(short, hc, pool)
	err = errors.Join(r.write(ctx, short, newCluster, oldCluster, hc), r.write(ctx, short, newPool, oldPool, pool))
	if apierrors.IsInvalid(err) {
		return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Err: err}
	}
	return err
}

// write creates fresh if there is no old object, and else writes only what changed.
func (r *reconciler) write(ctx context.Context, short *v1alpha1.OpenShiftCluster, fresh, old, changed client.Object) error {
	if old.GetUID() == "" {
		log.FromContext(ctx).Info("creating an owned object", "type", fmt.Sprintf("%T", fresh))
		owner := metav1.NewControllerRef(short, v1alpha1.GroupVersion.WithKind("OpenShiftCluster"))
		fresh.SetOwnerReferences([]metav1.OwnerReference{*owner})
		return r.client.Create(ctx, fresh)
	}
	if equality.Semantic.DeepEqual(old, changed) {
		return nil
	}
	log.FromContext(ctx).Info("updating an owned object", "type", fmt.Sprintf("%T", changed))
	return r.client.Patch(ctx, changed, client.MergeFrom(old))
}

// holdsUp reports whether a deletion has to wait for the cluster to go, which takes its pools along.
func holdsUp(short *v1alpha1.OpenShiftCluster, hc *v1beta1.HostedCluster) bool {
	return metav1.IsControlledBy(hc, short) && !controllerutil.ContainsFinalizer(short, metav1.FinalizerOrphanDependents)
}

func (r *reconciler) deleteCluster(ctx context.Context, hc *v1beta1.HostedCluster) error {
	if hc.DeletionTimestamp != nil {
		return nil
	}
	if hc.Spec.Hangar.DeletionPolicy == v1beta1.DeletionProtect {
		return &report.Stalled{Reason: v1beta1.ReasonProtected, Err: errors.New(
			"the HostedCluster is protected, and goes on running\n" +
				"  to let it go, set its spec.hangar.deletionPolicy to Delete or BackupFirst")}
	}
	log.FromContext(ctx).Info("deleting the HostedCluster")
	return client.IgnoreNotFound(r.client.Delete(ctx, hc))
}

func (r *reconciler) removeFinalizer(ctx context.Context, short *v1alpha1.OpenShiftCluster) error {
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
	} else {
		status.Kubeconfig = hc.Status.Kubeconfig
		status.Version = hc.Status.Version
		if hc.Status.ObservedGeneration == hc.Generation {
			broken, underway, impaired = conditions.Mirror(hc.Status.Conditions)
		}
	}
	status.Ready = meta.IsStatusConditionTrue(status.Conditions, v1beta1.Available)
	conditions.Conclude(err, broken, underway, impaired)
}
