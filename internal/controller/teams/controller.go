// Package teams lets those who manage a namespace's clusters read the pods, logs and events of their control planes.
package teams

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/internal/controller/owned"
)

// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=rolebindings,verbs=get;list;watch;create
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=rolebindings,resourceNames=hangar-log-reader,verbs=update;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames=hangar-log-reader,verbs=bind

// Whoever is bound to ManagerRole in a cluster's namespace gets bound to ReaderRole in that of its control plane.
const (
	ManagerRole = "hangar-cluster-manager"
	ReaderRole  = "hangar-log-reader"
)

type reconciler struct{ client client.Client }

func roleRef(name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}
}

// Setup adds the controller to a manager, whose cache has only the namespaces of control planes.
func Setup(mgr manager.Manager, options controller.Options) error {
	toPlanes := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) (requests []reconcile.Request) {
		if role := o.(*rbacv1.RoleBinding).RoleRef; role != roleRef(ManagerRole) && role != roleRef(ReaderRole) {
			return nil
		}
		var planes corev1.NamespaceList
		_ = mgr.GetCache().List(ctx, &planes, client.UnsafeDisableDeepCopy) // it fails only as the operator stops
		for _, plane := range planes.Items {
			if plane.Name == o.GetNamespace() || owned.Cluster(&plane).Namespace == o.GetNamespace() {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: plane.Name}})
			}
		}
		return requests
	})
	return builder.ControllerManagedBy(mgr).Named("teams").WithOptions(options).
		For(&corev1.Namespace{}).Watches(&rbacv1.RoleBinding{}, toPlanes).Complete(&reconciler{mgr.GetClient()})
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	plane := &corev1.Namespace{}
	err := r.client.Get(ctx, request.NamespacedName, plane)
	team := owned.Cluster(plane).Namespace
	if err != nil || team == "" || plane.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	subjects, err := r.managers(ctx, team)
	if err != nil {
		return reconcile.Result{}, err
	}
	binding := &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: plane.Name, Name: ReaderRole}}
	if len(subjects) > 0 {
		_, err = controllerutil.CreateOrUpdate(ctx, r.client, binding, func() error {
			binding.RoleRef, binding.Subjects = roleRef(ReaderRole), subjects
			return nil
		})
	} else if err = r.client.Get(ctx, client.ObjectKeyFromObject(binding), binding); err == nil {
		err = r.client.Delete(ctx, binding)
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func (r *reconciler) managers(ctx context.Context, namespace string) (subjects []rbacv1.Subject, _ error) {
	var bindings rbacv1.RoleBindingList
	err := r.client.List(ctx, &bindings, client.InNamespace(namespace))
	for _, binding := range bindings.Items {
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind {
				subject.Namespace = cmp.Or(subject.Namespace, namespace)
			}
			if binding.RoleRef == roleRef(ManagerRole) {
				subjects = append(subjects, subject)
			}
		}
	}
	slices.SortFunc(subjects, func(a, b rbacv1.Subject) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(subjects), err
}
