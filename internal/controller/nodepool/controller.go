// Package nodepool checks each NodePool against its release and the management side.
package nodepool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/background"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/problem"
	"github.com/hangar-project/hangar/internal/resolve"
)

type reconciler struct {
	client   client.Client
	resolver *resolve.Resolver
	// releases is keyed by namespace/name.
	releases *background.Jobs[resolve.PoolRelease]
}

// Setup adds the controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, resolver *resolve.Resolver) error {
	nudges := &report.Nudges{}
	r := &reconciler{client: mgr.GetClient(), resolver: resolver, releases: background.New[resolve.PoolRelease](ctx, func(key string) {
		namespace, name, _ := strings.Cut(key, "/")
		nudges.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}})
	})}
	err := mgr.GetFieldIndexer().IndexField(ctx, &v1beta1.NodePool{}, owned.ByCluster, func(o client.Object) []string {
		pool, _ := o.(*v1beta1.NodePool)
		return []string{pool.Spec.ClusterName}
	})
	if err != nil {
		return err
	}
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).
		For(&v1beta1.NodePool{}, specChanged).
		Watches(&v1beta1.HostedControlPlane{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			cluster := owned.Cluster(o)
			return owned.Requests(ctx, mgr.GetCache(), &v1beta1.NodePoolList{}, client.InNamespace(cluster.Namespace), client.MatchingFields{owned.ByCluster: cluster.Name})
		}), specChanged).
		WatchesRawSource(nudges).
		Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pool := &v1beta1.NodePool{}
	if err := r.client.Get(ctx, request.NamespacedName, pool); err != nil {
		r.releases.Forget(request.String())
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	stored := pool.DeepCopy()
	conditions := report.Conditions{List: &pool.Status.Conditions, Generation: pool.Generation}
	_, left := conditions.Paused(pool.Spec.PausedUntil)
	conditions.Judge(v1beta1.ValidPlatformConfig, v1beta1.ReasonValidationFailed, "Hangar supports the platform", resolve.UnsupportedPool(&pool.Spec).Err())
	if err := r.checkRelease(ctx, pool, conditions); err != nil {
		return reconcile.Result{}, err
	}
	ready := metav1.Condition{Reason: v1beta1.ReasonWorkersUnsupported, Message: "Hangar keeps this pool but joins no workers"}
	for _, kind := range []string{v1beta1.ValidReleaseImage, v1beta1.ValidArchPlatform, v1beta1.ValidPlatformConfig} {
		if c := meta.FindStatusCondition(pool.Status.Conditions, kind); c.Status == metav1.ConditionFalse {
			ready = *c
		}
	}
	conditions.Set(v1beta1.Ready, false, ready.Reason, ready.Message)
	return report.Result(report.WriteStatus(ctx, r.client, stored, pool), left)
}

// checkRelease asks a registry once for each spec. What it found stands, so that a pool that was
// valid does not turn invalid because the operator restarted while a registry was away.
func (r *reconciler) checkRelease(ctx context.Context, pool *v1beta1.NodePool, conditions report.Conditions) error {
	key := client.ObjectKeyFromObject(pool).String()
	if c := meta.FindStatusCondition(pool.Status.Conditions, v1beta1.ValidArchPlatform); c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == pool.Generation &&
		meta.IsStatusConditionTrue(pool.Status.Conditions, v1beta1.ValidReleaseImage) {
		r.releases.Forget(key)
		return nil
	}
	unknown := func(message string) {
		conditions.Unknown(v1beta1.ValidReleaseImage, message)
		conditions.Unknown(v1beta1.ValidArchPlatform, message)
	}
	request, found, err := r.request(ctx, pool)
	if err != nil || !found {
		unknown(fmt.Sprintf("waiting for the HostedCluster %s, whose credentials and mirrors the pool shares", pool.Spec.ClusterName))
		return err
	}
	spec := pool.Spec.DeepCopy()
	input, err := json.Marshal([]any{request, spec})
	if err != nil {
		return err
	}
	outcome := r.releases.Get(key, owned.Digest(input), func(ctx context.Context, _ func(string)) (resolve.PoolRelease, error) {
		found := r.resolver.CheckPool(ctx, request, spec)
		return found, errors.Join(found.Images...)
	})
	switch {
	case outcome.Err != nil:
		unknown("the release cannot be read in full")
		conditions.Set(v1beta1.ValidReleaseImage, false, v1beta1.ReasonInvalidImage, "spec.release.image: "+problem.OneLine(outcome.Err))
	case outcome.Done:
		pool.Status.Hangar.KubernetesVersion = outcome.Value.KubernetesVersion
		conditions.Fine(v1beta1.ValidReleaseImage, request.Image)
		conditions.Judge(v1beta1.ValidArchPlatform, v1beta1.ReasonValidationFailed, "the release has images for "+spec.Arch, outcome.Value.Architecture)
	default:
		unknown("reading the release " + request.Image)
	}
	return nil
}

// request asks for the pool's release as its cluster would.
func (r *reconciler) request(ctx context.Context, pool *v1beta1.NodePool) (request resolve.Request, found bool, err error) {
	var hc v1beta1.HostedCluster
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: pool.Namespace, Name: pool.Spec.ClusterName}, &hc); err != nil {
		return request, false, client.IgnoreNotFound(err)
	}
	var planes v1beta1.HostedControlPlaneList
	if err := r.client.List(ctx, &planes, client.MatchingFields{owned.ByID: resolve.ID(&hc)}); err != nil || len(planes.Items) == 0 {
		return request, false, err
	}
	hcp := &planes.Items[0]
	inputs, found, err := owned.ReadInputs(ctx, r.client, hcp)
	request = resolve.NewRequest(&hc, inputs)
	if request.Image = pool.Spec.Release.Image; request.Image == hcp.Spec.ReleaseImage {
		request.Image = cmp.Or(hcp.Spec.Hangar.Release.Image, request.Image) // the tag may have moved
	}
	return request, found, err
}
