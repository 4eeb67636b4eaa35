// Package hangarcontrolplane keeps the HostedCluster that each HangarControlPlane stands for, and reports on it as
// Cluster API's contract asks.
package hangarcontrolplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bootstrapv1 "github.com/hangar-project/hangar/api/clusterapi/bootstrap/v1beta1"
	controlplanev1 "github.com/hangar-project/hangar/api/clusterapi/controlplane/v1beta1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
)

// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=hangarcontrolplanes,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=hangarcontrolplanes/status;hangarcontrolplanes/finalizers,verbs=update;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines,verbs=get;list;watch

type reconciler struct{ client client.Client }

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager, options controller.Options) error {
	ofCluster := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
		return owned.Requests(ctx, mgr.GetCache(), &controlplanev1.HangarControlPlaneList{}, owned.OfCluster(o)...)
	})
	// A control plane that waits for a HostedCluster is named nowhere in that.
	ofHostedCluster := func(ctx context.Context, key client.ObjectKey) (requests []reconcile.Request) {
		var all controlplanev1.HangarControlPlaneList
		_ = mgr.GetCache().List(ctx, &all, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy) // the cache has started
		for i := range all.Items {
			if HostedClusterOf(&all.Items[i]) == key {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&all.Items[i])})
			}
		}
		return requests
	}
	return builder.ControllerManagedBy(mgr).
		WithOptions(options).
		For(&controlplanev1.HangarControlPlane{}).
		Owns(&corev1.Secret{}).
		Watches(&clusterv1.Cluster{}, ofCluster).
		Watches(&bootstrapv1.HangarConfig{}, ofCluster).
		Watches(&v1beta1.NodePool{}, ofCluster).
		Watches(&v1beta1.HostedCluster{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return ofHostedCluster(ctx, client.ObjectKeyFromObject(o))
		})).
		// The administrator's kubeconfig is renewed with no change to its HostedCluster.
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			owner := metav1.GetControllerOf(o)
			if owner == nil || owner.Kind != "HostedCluster" {
				return nil
			}
			return ofHostedCluster(ctx, client.ObjectKey{Namespace: o.GetNamespace(), Name: owner.Name})
		})).
		Complete(&reconciler{client: mgr.GetClient()})
}

// HostedClusterOf names the HostedCluster of a control plane. The name is empty until Cluster API has labelled that.
func HostedClusterOf(cp *controlplanev1.HangarControlPlane) client.ObjectKey {
	return client.ObjectKey{Namespace: cp.Namespace, Name: cmp.Or(cp.Spec.HostedClusterName, cp.Labels[clusterv1.ClusterNameLabel])}
}

// A pass is one reconcile of one control plane.
type pass struct {
	*reconciler
	cp *controlplanev1.HangarControlPlane
	// cluster and hc are nil while they do not exist.
	cluster *clusterv1.Cluster
	hc      *v1beta1.HostedCluster
	paused  bool
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{reconciler: r, cp: &controlplanev1.HangarControlPlane{}}
	if err := r.client.Get(ctx, request.NamespacedName, p.cp); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := report.RunPhases(ctx, p.observe, p.persist); err != nil {
		return report.Result(client.IgnoreNotFound(err), 0)
	}
	before := p.cp.DeepCopy()
	var err error
	switch {
	case p.paused:
	case p.cp.DeletionTimestamp != nil:
		if err = p.finalize(ctx); err == nil {
			return reconcile.Result{}, nil
		}
	default:
		err = report.RunPhases(ctx, p.applyHostedCluster, p.publishKubeconfig, p.sizePools)
	}
	if report.Raced(err) {
		return report.Result(err, 0)
	}
	p.deriveStatus(err)
	if err := report.WriteStatus(ctx, r.client, before, p.cp); err != nil {
		return report.Result(err, 0)
	}
	return report.Result(err, 0)
}

func (p *pass) observe(ctx context.Context) error {
	cluster := &clusterv1.Cluster{}
	found, err := owned.Owner(ctx, p.client, p.cp, clusterv1.ClusterKind, cluster)
	if err != nil {
		return err
	}
	if found {
		p.cluster = cluster
	}
	p.paused = owned.Paused(cluster, p.cp)
	key := HostedClusterOf(p.cp)
	if key.Name == "" {
		return nil
	}
	hc := &v1beta1.HostedCluster{}
	if err = p.client.Get(ctx, key, hc); err == nil {
		p.hc = hc
	}
	return client.IgnoreNotFound(err)
}

// manages reports whether the HostedCluster is this object's to change and to delete: one that it made, or a restored
// copy of that. There is no owner reference, so that nothing but the finalizer can take the data along.
func (p *pass) manages() bool {
	if p.hc == nil || p.cp.Spec.HostedClusterName != "" {
		return false
	}
	if id := p.cp.Annotations[controlplanev1.ClusterIDAnnotation]; id != "" {
		return id == p.hc.Spec.ClusterID
	}
	return p.hc.Annotations[madeForAnnotation] == p.cp.Name
}

// serves reports whether the HostedCluster is the one that the status is about.
func (p *pass) serves() bool { return p.manages() || p.hc != nil && p.cp.Spec.HostedClusterName != "" }

// persist writes what has to outlast the status. It does so during a pause too, in which a move is let through.
func (p *pass) persist(ctx context.Context) error {
	if p.cp.DeletionTimestamp != nil {
		return nil
	}
	before := p.cp.DeepCopy()
	if p.cp.Annotations[controlplanev1.RestoredAnnotation] == "true" {
		delete(p.cp.Annotations, blockMoveAnnotation)
	} else {
		metav1.SetMetaDataAnnotation(&p.cp.ObjectMeta, blockMoveAnnotation, p.howToMove())
	}
	if !p.paused && p.cp.Spec.HostedClusterName == "" {
		controllerutil.AddFinalizer(p.cp, v1beta1.Finalizer)
	}
	if !p.paused && p.serves() && !p.hc.Status.Hangar.FirstAvailable.IsZero() {
		endpoint := p.hc.Status.ControlPlaneEndpoint
		p.cp.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: endpoint.Host, Port: endpoint.Port}
		metav1.SetMetaDataAnnotation(&p.cp.ObjectMeta, controlplanev1.ClusterIDAnnotation, p.hc.Spec.ClusterID)
	}
	// The permission was for one move.
	if !p.paused && p.cp.Annotations[controlplanev1.RestoredAnnotation] == "true" && p.hasMoved() {
		delete(p.cp.Annotations, controlplanev1.RestoredAnnotation)
	}
	if equality.Semantic.DeepEqual(before, p.cp) {
		return nil
	}
	return p.client.Patch(ctx, p.cp, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// hasMoved reports whether this object was made anew for a cluster that had run, and has yet to report on it.
func (p *pass) hasMoved() bool {
	return p.cluster != nil && p.cp.Annotations[controlplanev1.ClusterIDAnnotation] != "" && !p.cp.Status.ExternalManagedControlPlane
}

// blockMoveAnnotation is clusterctl's.
const blockMoveAnnotation = "clusterctl.cluster.x-k8s.io/block-move"

func (p *pass) howToMove() string {
	return fmt.Sprintf("clusterctl move carries no data -> first run `hangar backup`, and `hangar restore` on the target; "+
		"then annotate the HangarControlPlane %s with %s=true", p.cp.Name, controlplanev1.RestoredAnnotation)
}

func (p *pass) finalize(ctx context.Context) error {
	switch {
	case !p.manages():
		before := p.cp.DeepCopy()
		if !controllerutil.RemoveFinalizer(p.cp, v1beta1.Finalizer) {
			return nil
		}
		return client.IgnoreNotFound(p.client.Patch(ctx, p.cp, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
	case p.hc.Spec.Hangar.DeletionPolicy == v1beta1.DeletionProtect:
		return &report.Stalled{Reason: v1beta1.ReasonProtected, Err: errors.New("the HostedCluster is protected, and goes on running\n" +
			"  to let it go, set its spec.hangar.deletionPolicy to Delete or BackupFirst")}
	case p.hc.DeletionTimestamp == nil:
		log.FromContext(ctx).Info("deleting the HostedCluster")
		if err := p.client.Delete(ctx, p.hc); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "waiting for the HostedCluster to go"}
}
