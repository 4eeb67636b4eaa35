// Package clientcertificate signs short-lived credentials, and deletes their records when they expire.
package clientcertificate

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
)

// recheck paces the tries for a cluster that is yet to have its keys.
const recheck = 3 * time.Second

// Options are what the controller works with.
type Options struct {
	Clock      clock.Clock
	Controller controller.Options
}

type reconciler struct {
	client client.Client
	clock  clock.Clock
}

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager, o Options) error {
	return builder.ControllerManagedBy(mgr).WithOptions(o.Controller).
		For(&hangarv1.ClientCertificate{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(reconciler{client: mgr.GetClient(), clock: o.Clock})
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	c := &hangarv1.ClientCertificate{}
	if err := r.client.Get(ctx, request.NamespacedName, c); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	end := c.CreationTimestamp.Add(c.Spec.TTL.Truncate(time.Second))
	left := end.Sub(r.clock.Now())
	if left <= 0 {
		log.FromContext(ctx).Info("deleting an expired client certificate")
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, c, client.Preconditions{UID: &c.UID}))
	}
	if c.Status.Certificate != "" {
		// It is never signed twice, which would undo a revocation.
		return reconcile.Result{RequeueAfter: left}, nil
	}

	stored, next := c.DeepCopy(), left
	signed, err := r.sign(ctx, c)
	if err == nil {
		log.FromContext(ctx).Info("signed a client certificate", "user", c.Spec.User, "groups", c.Spec.Groups)
		c.Status.Certificate = string(signed)
		c.Status.Expires = metav1.NewTime(end)
	} else {
		next = min(next, recheck)
	}
	conditions := report.Conditions{List: &c.Status.Conditions, Generation: c.Generation}
	conditions.Evaluate(v1beta1.Ready, v1beta1.ReasonValidationFailed, "it is signed", err)
	return report.Result(report.WriteStatus(ctx, r.client, stored, c), next)
}

func (r reconciler) sign(ctx context.Context, c *hangarv1.ClientCertificate) ([]byte, error) {
	var hc v1beta1.HostedCluster
	err := r.client.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: c.Spec.ClusterName}, &hc)
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("spec.clusterName: there is no cluster %s in this namespace\n  name one that exists",
			c.Spec.ClusterName)
	}
	if err != nil {
		return nil, err
	}
	plane, err := owned.FindPlane(ctx, r.client, hc.Status.Hangar.ID)
	if err != nil {
		return nil, err
	}
	if plane == nil || plane.Record.Restoring() {
		return nil, fmt.Errorf("cluster %s does not have its keys yet\n  wait until it is available", hc.Name)
	}
	request := pki.Request{Authority: pki.AdminCA, User: c.Spec.User, Groups: c.Spec.Groups}
	signed, err := plane.Cluster.PKI.Certify(request, []byte(c.Spec.PublicKey), c.CreationTimestamp.Time, c.Spec.TTL.Duration)
	if err != nil {
		return nil, fmt.Errorf("spec.publicKey: %w", err)
	}
	return signed, nil
}
