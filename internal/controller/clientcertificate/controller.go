// Package clientcertificate signs short-lived credentials, and deletes their records when they expire.
package clientcertificate

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
)

type reconciler struct{ client client.Client }

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).For(&hangarv1.ClientCertificate{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).Complete(reconciler{mgr.GetClient()})
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	c := &hangarv1.ClientCertificate{}
	if err := r.client.Get(ctx, request.NamespacedName, c); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	end := c.CreationTimestamp.Add(c.Spec.TTL.Truncate(time.Second))
	if !time.Now().Before(end) {
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, c, client.Preconditions{UID: &c.UID}))
	} else if c.Status.Certificate != "" {
		// It is never signed twice, which would undo a revocation.
		return reconcile.Result{RequeueAfter: report.Until(end)}, nil
	}
	stored, next := c.DeepCopy(), report.Until(end)
	signed, err := r.sign(ctx, c)
	if err == nil {
		c.Status.Certificate, c.Status.Expires = string(signed), metav1.NewTime(end)
	} else {
		next = min(next, 3*time.Second)
	}
	report.Conditions{List: &c.Status.Conditions, Generation: c.Generation}.Judge(v1beta1.Ready, v1beta1.ReasonValidationFailed, "it is signed", err)
	return report.Result(report.WriteStatus(ctx, r.client, stored, c), next)
}

func (r reconciler) sign(ctx context.Context, c *hangarv1.ClientCertificate) ([]byte, error) {
	var hc v1beta1.HostedCluster
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: c.Spec.ClusterName}, &hc); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("spec.clusterName: there is no cluster %s in this namespace\n  name one that exists", c.Spec.ClusterName)
	} else if err != nil {
		return nil, err
	}
	plane, err := bootstrap.FindPlane(ctx, r.client, hc.Status.Hangar.ID)
	if err != nil {
		return nil, err
	} else if plane == nil || plane.Record.Restoring() {
		return nil, fmt.Errorf("cluster %s does not have its keys yet\n  wait until it is available", hc.Name)
	}
	signed, err := plane.Cluster.PKI.Certify(pki.Request{Authority: pki.AdminCA, User: c.Spec.User, Groups: c.Spec.Groups}, []byte(c.Spec.PublicKey), c.CreationTimestamp.Time, c.Spec.TTL.Duration)
	if err != nil {
		return nil, fmt.Errorf("spec.publicKey: %w", err)
	}
	return signed, nil
}
