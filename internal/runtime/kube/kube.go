// Package kube runs control planes as pods on a Kubernetes cluster, which does the scheduling,
// failover and storage. All that it knows is in the objects that it makes.
package kube

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/runtime"
)

// What `hangar install` makes, and the runtime counts on.
const (
	Namespace = "hangar-system"
	Gateway   = "hangar-gateway"
	// Priority is the class of the operator and the gateway.
	Priority = "hangar-control-plane"
	// DatastorePriority is etcd's class, and HostedPriority that of a release's binaries. Neither preempts.
	DatastorePriority = "hangar-hosted-datastore"
	HostedPriority    = "hangar-hosted-control-plane"
	// IgnitionPort is the operator's, and the one port of the management side that control planes may call.
	IgnitionPort = 9090
)

// PlaneLabel has a plane's ID on each of the runtime's objects. No other object is cached.
const PlaneLabel = "hangar.dev/plane"

const (
	workloadLabel = "hangar.dev/workload"
	// digestAnnotation names what an object was last applied from, so that a field that is no longer wanted is noticed.
	digestAnnotation = "hangar.dev/digest"
)

// Options are the management side's own settings.
type Options struct {
	// Self is Hangar's image, and Architecture that of the nodes that can run it.
	Self         v1beta1.Program
	Architecture string
	// Credentials serve the pulls of every control plane.
	Credentials registry.Credentials
	// Addressing is for the clusters that name no address.
	Addressing Addressing
	// SkipProbes is for an operator that cannot reach published addresses as their clients do.
	SkipProbes bool
	// PriorityClass, if set, replaces HostedPriority.
	PriorityClass string
	// Private are further ranges that no control plane may call.
	Private []netip.Prefix
}

// Runtime is the runtime of one management cluster.
type Runtime struct {
	Options
	config *rest.Config
	// client reads from the cache, which has every write that it made. live reaches all else.
	client client.Client
	live   client.Reader
	cache  cache.Cache
	// routes and assignsUsers say that the cluster is OpenShift in that respect.
	routes, assignsUsers bool
	// ranges is nil until the management cluster's have been listed.
	ranges atomic.Pointer[[]netip.Prefix]
	probes *async.Runner
	prober prober
	// claiming is held while a route of the gateway's is written, so that two planes never get the same.
	claiming sync.Mutex

	mu      sync.Mutex
	changed func(id string)
	alarms  map[string]*time.Timer
}

var _ runtime.Runtime = (*Runtime)(nil)

// kinds are those of a plane's objects, in the order in which they are removed.
func kinds() []client.ObjectList {
	return []client.ObjectList{
		&appsv1.DeploymentList{},
		&appsv1.StatefulSetList{},
		&policyv1.PodDisruptionBudgetList{},
		&corev1.ServiceList{},
		&corev1.ConfigMapList{},
		&corev1.PersistentVolumeClaimList{},
		&corev1.SecretList{},
		&networkingv1.NetworkPolicyList{},
	}
}

// New returns a runtime whose watches last until ctx ends.
func New(ctx context.Context, config *rest.Config, o Options) (*Runtime, error) {
	ours, err := labels.Parse(PlaneLabel)
	if err != nil {
		return nil, err
	}
	management, err := cluster.New(config, func(c *cluster.Options) {
		c.Scheme = clientgoscheme.Scheme
		c.Cache = cache.Options{DefaultLabelSelector: ours, DefaultTransform: trimManagedFields}
		c.Client = client.Options{
			FieldOwner: fieldManager,
			Cache:      &client.CacheOptions{EnableReadYourWritesConsistency: new(true), Unstructured: true},
		}
	})
	if err != nil {
		return nil, err
	}
	r := &Runtime{
		Options: o,
		config:  config,
		client:  management.GetClient(),
		live:    management.GetAPIReader(),
		cache:   management.GetCache(),
		// A probe's result goes onto its Service, which is watched.
		probes: async.NewRunner(ctx, clock.RealClock{}, func(string) {}),
		prober: prober{
			dial:    (&net.Dialer{Control: refuseLinkLocal}).DialContext,
			period:  probePeriod,
			timeout: probeTimeout,
		},
		alarms: map[string]*time.Timer{},
	}
	r.routes, err = ServesRoutes(r.client.RESTMapper())
	if err != nil {
		return nil, err
	}
	constraints := schema.GroupKind{Group: "security.openshift.io", Kind: "SecurityContextConstraints"}
	r.assignsUsers, err = serves(r.client.RESTMapper(), constraints)
	if err != nil {
		return nil, err
	}
	go func() { _ = management.Start(ctx) }()
	if !r.cache.WaitForCacheSync(ctx) {
		return nil, context.Cause(ctx)
	}
	return r, nil
}

func serves(mapper meta.RESTMapper, kind schema.GroupKind) (bool, error) {
	_, err := mapper.RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}

// Watch implements runtime.Runtime. It watches every kind that the runtime writes.
func (r *Runtime) Watch(ctx context.Context, changed func(id string)) error {
	r.mu.Lock()
	r.changed = changed
	r.mu.Unlock()
	notify := func(item any) {
		if gone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
			item = gone.Obj
		}
		for _, id := range r.planesOf(ctx, item) {
			changed(id)
		}
	}
	events := toolscache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		DeleteFunc: notify,
		UpdateFunc: func(before, now any) {
			if planeOf(before) != planeOf(now) {
				notify(before)
			}
			notify(now)
		},
	}
	informers, err := r.informers(ctx)
	if ctx.Err() != nil {
		return nil // It was asked to stop.
	}
	if err != nil {
		return err
	}
	for _, informer := range informers {
		handler, err := informer.AddEventHandler(events)
		if err != nil {
			return err
		}
		defer func() { _ = informer.RemoveEventHandler(handler) }()
	}
	r.watchManagement(ctx, changed)
	return nil
}

func (r *Runtime) informers(ctx context.Context) (all []cache.Informer, err error) {
	for _, list := range append(kinds(), &corev1.PodList{}, &discoveryv1.EndpointSliceList{}) {
		kind, _ := r.client.GroupVersionKindFor(list)
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
		informer, err := r.cache.GetInformerForKind(ctx, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, informer)
	}
	if !r.routes {
		return all, nil
	}
	informer, err := r.cache.GetInformer(ctx, newRoute())
	return append(all, informer), err
}

func planeOf(item any) string {
	if object, ok := item.(metav1.Object); ok {
		return object.GetLabels()[PlaneLabel]
	}
	return ""
}

// planesOf lists the planes that a change of an object concerns.
func (r *Runtime) planesOf(ctx context.Context, item any) []string {
	if id := planeOf(item); id != GatewayID {
		return []string{id}
	}
	return r.interceptedPlanes(ctx)
}

// overdue reports whether something has timed out. If not, Watch reports the plane when it does.
func (r *Runtime) overdue(id string, since metav1.Time, timeout time.Duration) bool {
	left := timeout - time.Since(since.Time)
	if left <= 0 {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := fmt.Sprint(id, since.Unix(), timeout)
	changed := r.changed
	if changed != nil && r.alarms[key] == nil {
		r.alarms[key] = time.AfterFunc(left, func() {
			r.mu.Lock()
			delete(r.alarms, key)
			r.mu.Unlock()
			changed(id)
		})
	}
	return false
}

// Remove implements runtime.Runtime.
func (r *Runtime) Remove(ctx context.Context, plane runtime.Plane) (bool, error) {
	r.probes.For(plane.ID).CancelAll()
	if err := r.pruneRoutes(ctx, plane, nil); err != nil {
		return false, err
	}
	if plane.Namespace == "" {
		return true, nil
	}
	left := 0
	for _, list := range kinds() {
		if err := r.prune(ctx, plane, list, nil); err != nil {
			return false, err
		}
		left += meta.LenList(list)
	}
	var pods corev1.PodList
	err := r.list(ctx, plane, &pods)
	return err == nil && left+len(pods.Items) == 0, err
}
