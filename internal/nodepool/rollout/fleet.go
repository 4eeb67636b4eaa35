// Package rollout looks after a hosted cluster's nodes, through its own API: who may join under which
// name, their labels and taints, and whose turn it is to be updated.
package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/hangar-project/hangar/internal/lib/async"
)

// A Cluster is how one is reached, and what its nodes may not claim.
type Cluster struct {
	Config   *rest.Config `json:"-"`
	Reserved Reserved
}

// A Pool is what some nodes should be.
type Pool struct {
	Name   string
	Labels map[string]string
	Taints []corev1.Taint
	// Hash names their configuration. With Roll, those that have another are updated.
	Hash string
	Roll bool
	// Shape names all of it but the CAs. With Refresh, those that differ only in their CAs are updated, and not drained.
	Shape          string
	Refresh        bool
	MaxUnavailable intstr.IntOrString
	DrainTimeout   time.Duration
	// Paused leaves the nodes alone, apart from their certificates. Remove drains and deletes them.
	Paused, Remove bool
	// Machines is nil where they are the user's own.
	Machines *Machines
}

// A Report is what became of a Pool.
type Report struct {
	// Of is the Pool that it is about. It is the zero Pool until the cluster has answered.
	Of       Pool
	Nodes    []Node
	Arrivals []Arrival
	// Failure is that of the last pass, if the API server refused something.
	Failure string
}

// A Node has joined.
type Node struct {
	Name, KubeletVersion, ProviderID string
	// Since is when it last turned Ready, or ceased to be.
	Since time.Time
	// Drained says that its machine is leaving, and may go now.
	Drained bool
	// Hash is empty until its agent has reported.
	Hash string
	// Unready, Refusal and Failure say what is wrong with its health, its certificate and its update.
	Unready, Refusal, Failure string
	// Updating says what its update is waiting for.
	Updating string
}

// An Arrival has fetched the configuration, and has not joined.
type Arrival struct {
	// Name is empty if the machine has not given one.
	Name    string
	Since   time.Time
	Refusal string
}

// Fleets has a goroutine, with watches of its own, for each cluster that has a pool in use.
type Fleets struct {
	ctx     context.Context //nolint:containedctx // the work outlives the reconcile that asks for it
	changed func(key string)

	mu       sync.Mutex
	clusters map[string]*fleet
	// owners has the ID of each pool's cluster.
	owners map[string]string
}

type fleet struct {
	input  string
	cancel context.CancelFunc
	wake   chan struct{}
	// pools and reports are by the caller's key, and guarded by the Fleets' lock.
	pools   map[string]Pool
	reports map[string]Report
}

// New returns fleets that end with ctx. It calls changed when a pool has a new report.
func New(ctx context.Context, changed func(key string)) *Fleets {
	return &Fleets{ctx: ctx, changed: changed, clusters: map[string]*fleet{}, owners: map[string]string{}}
}

// Ensure has the pool with that key looked after in the cluster with that ID, and returns its latest report.
func (f *Fleets) Ensure(key, id string, cluster Cluster, pool Pool) Report {
	input, _ := json.Marshal([]any{cluster, cluster.Config.Host, cluster.Config.CertData, cluster.Config.CAData})
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.owners[key] != id {
		f.drop(key)
	}
	c := f.clusters[id]
	if c == nil || c.input != string(input) {
		next := &fleet{input: string(input), wake: make(chan struct{}, 1), pools: map[string]Pool{}, reports: map[string]Report{}}
		if c != nil {
			c.cancel()
			maps.Copy(next.pools, c.pools)
		}
		var ctx context.Context
		ctx, next.cancel = context.WithCancel(f.ctx)
		c, f.clusters[id] = next, next
		go f.run(ctx, cluster, c)
	}
	if f.owners[key] = id; !reflect.DeepEqual(c.pools[key], pool) {
		c.pools[key] = pool
		c.nudge()
	}
	return c.reports[key]
}

// Drop forgets a pool, and with its last pool a cluster.
func (f *Fleets) Drop(key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.drop(key)
}

func (f *Fleets) drop(key string) {
	id := f.owners[key]
	if c := f.clusters[id]; c != nil {
		delete(c.reports, key)
		if delete(c.pools, key); len(c.pools) == 0 {
			c.cancel()
			delete(f.clusters, id)
		}
	}
	delete(f.owners, key)
}

func (c *fleet) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Connect returns the records of a cluster.
func Connect(config *rest.Config) (Records, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	api, err := kubernetes.NewForConfig(config)
	return Records{API: api}, err
}

const (
	// retry paces a drain, which asks again for each eviction that a budget refused, and a pass that failed.
	retry = time.Second
	// batch gathers the events of one burst into one pass.
	batch     = 20 * time.Millisecond
	passLimit = time.Minute
)

func (f *Fleets) run(ctx context.Context, cluster Cluster, c *fleet) {
	records, err := Connect(cluster.Config)
	if err != nil {
		return // the certificates were parsed when they were loaded
	}
	all := informers.NewSharedInformerFactory(records.API, 0)
	labelled := func(label string) informers.SharedInformerFactory {
		return informers.NewSharedInformerFactoryWithOptions(records.API, 0, informers.WithNamespace(metav1.NamespaceSystem),
			informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.LabelSelector = label }))
	}
	own := labelled(recordLabel)
	var synced []cache.InformerSynced
	watch := func(informer cache.SharedIndexInformer) cache.Store {
		_ = informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}) // the control plane's own status tells of that
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { c.nudge() }, DeleteFunc: func(any) { c.nudge() }, UpdateFunc: func(_, _ any) { c.nudge() }})
		go informer.Run(ctx.Done())
		synced = append(synced, informer.HasSynced)
		return informer.GetStore()
	}
	nodes, requests := watch(all.Core().V1().Nodes().Informer()), watch(all.Certificates().V1().CertificateSigningRequests().Informer())
	tokens, claims := watch(own.Core().V1().Secrets().Informer()), watch(own.Core().V1().ConfigMaps().Informer())
	registrations := watch(labelled(registrationLabel).Core().V1().ConfigMaps().Informer())
	enforced := false
	for ok := cache.WaitForCacheSync(ctx.Done(), synced...); ok && ctx.Err() == nil; {
		f.mu.Lock()
		pools := maps.Clone(c.pools)
		f.mu.Unlock()
		p := newPass(records, cluster.Reserved, pools, listed[*corev1.Node](nodes), listed[*corev1.Secret](tokens),
			listed[*corev1.ConfigMap](claims), listed[*corev1.ConfigMap](registrations))
		bounded, cancel := context.WithTimeout(ctx, passLimit)
		if !enforced && len(p.claims) > 0 {
			err := records.enforceRegistrations(bounded)
			p.note(err)
			enforced = err == nil
		}
		var reports map[string]Report
		p.note(async.Recover(ctx, func() error {
			reports = p.run(bounded, listed[*certificatesv1.CertificateSigningRequest](requests))
			return nil
		}))
		cancel()
		for key, pool := range pools {
			f.publish(c, key, reports[pool.Name])
		}
		var again <-chan time.Time
		if p.again {
			again = time.After(retry)
		}
		select {
		case <-ctx.Done():
		case <-again:
		case <-c.wake:
			time.Sleep(batch)
		}
	}
}

func (f *Fleets) publish(c *fleet, key string, report Report) {
	f.mu.Lock()
	_, wanted := c.pools[key]
	news := wanted && !reflect.DeepEqual(c.reports[key], report)
	if news {
		c.reports[key] = report
	}
	f.mu.Unlock()
	if news {
		f.changed(key)
	}
}

// listed returns a cache's objects in the order of their names.
func listed[T metav1.Object](store cache.Store) (objects []T) {
	for _, item := range store.List() {
		if object, ok := item.(T); ok {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects
}
