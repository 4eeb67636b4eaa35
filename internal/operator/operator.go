// Package operator wires the controllers to a management API and a runtime.
package operator

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	controllermetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/hangar-project/hangar/internal/controller/backups"
	"github.com/hangar-project/hangar/internal/controller/clientcertificate"
	"github.com/hangar-project/hangar/internal/controller/hostedcluster"
	"github.com/hangar-project/hangar/internal/controller/hostedcontrolplane"
	"github.com/hangar-project/hangar/internal/controller/machine"
	"github.com/hangar-project/hangar/internal/controller/metrics"
	"github.com/hangar-project/hangar/internal/controller/nodepool"
	"github.com/hangar-project/hangar/internal/controller/openshiftcluster"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/protection"
	"github.com/hangar-project/hangar/internal/controller/recovery"
	"github.com/hangar-project/hangar/internal/controller/rollouts"
	"github.com/hangar-project/hangar/internal/controller/teams"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/guest"
	guestcache "github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/payload"
	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/supported"
	"github.com/hangar-project/hangar/internal/release/mirrorset"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Options are what the operator works with.
type Options struct {
	Config   *rest.Config
	Runtime  runtime.Runtime
	Resolver *pin.Resolver
	Log      logr.Logger
	// IgnitionListen is where the ignition server listens, and Ignition where control planes reach it.
	IgnitionListen string
	Ignition       workload.Address
	// LeaseNamespace, if set, has replicas elect one that reconciles. MetricsAddress, if set, has metrics served.
	LeaseNamespace, MetricsAddress string
	// BackupRecipients are the public keys for backups that name none.
	BackupRecipients []string
	// BackupDefaults are for the clusters that have no spec.hangar.backup.
	BackupDefaults backup.Defaults
	// Teams has teams given the right to read their control planes' pods.
	Teams bool
	// Standbys are kept in StandbyPlace, unless that is nil.
	Standbys     standby.Settings
	StandbyPlace standby.Place
	// Home, if set, is where a copy of each cluster's objects is kept.
	Home home.Home
	// Ready is called once the caches are filled.
	Ready func()

	// The rest is for tests. Each that is unset is the real thing.

	Clock      clock.Clock
	Controller controller.Options
	Platforms  platform.Platforms
	Guests     *guestcache.Cache
	Guest      hostedcontrolplane.Guest
	Datastore  hostedcontrolplane.Datastore
}

func (o *Options) setDefaults() {
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	if o.Guests == nil {
		o.Guests = &guestcache.Cache{}
	}
	if o.Guest == nil {
		o.Guest = guest.API{Syncer: payload.Syncer{Guests: o.Guests, Load: o.Resolver.Payload, Clock: o.Clock}}
	}
	if o.Datastore == nil {
		o.Datastore = hostedcontrolplane.Etcd{}
	}
}

// pool is nil where there can be no standbys.
func (o *Options) pool(taker backups.Taker) *standby.Pool {
	if o.StandbyPlace == nil {
		return nil
	}
	return &standby.Pool{
		Settings:   o.Standbys,
		Place:      o.StandbyPlace,
		Runtime:    o.Runtime,
		Resolver:   o.Resolver,
		Ignition:   o.Ignition,
		FindSource: taker.Source,
		Log:        slog.New(logr.ToSlogHandler(o.Log)),
		Clock:      o.Clock,
	}
}

// Run reconciles until ctx ends.
func Run(ctx context.Context, o Options) error {
	o.setDefaults()
	mgr, err := manager.New(o.Config, manager.Options{
		Scheme: kinds.Scheme(),
		Logger: o.Log,
		Metrics: metricsserver.Options{
			BindAddress:    cmp.Or(o.MetricsAddress, "0"),
			SecureServing:  true,
			FilterProvider: filters.WithAuthenticationAndAuthorization,
		},

		LeaderElection:                o.LeaseNamespace != "",
		LeaderElectionNamespace:       o.LeaseNamespace,
		LeaderElectionID:              "hangar-operator",
		LeaderElectionReleaseOnCancel: true,

		NewCache: newCache,
		// A stale read could take a CA that was just written for one that is lost.
		Client: client.Options{FieldOwner: "hangar", Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
		Controller: config.Controller{
			MaxConcurrentReconciles: 8,
			ReconciliationTimeout:   time.Minute,
			SkipNameValidation:      o.Controller.SkipNameValidation,
		},
		GracefulShutdownTimeout: new(3 * time.Second),
	})
	if err != nil {
		return err
	}
	live, liveErr := client.New(o.Config, client.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
	})
	names, namesErr := cache.New(o.Config, cache.Options{
		Scheme:           mgr.GetScheme(),
		Mapper:           mgr.GetRESTMapper(),
		HTTPClient:       mgr.GetHTTPClient(),
		DefaultTransform: nameOnly,
	})
	if err := errors.Join(liveErr, namesErr); err != nil {
		return err
	}
	if o.Platforms == nil {
		o.Platforms = supported.In(o.Home, o.Resolver, live)
	}
	o.Resolver.ClusterMirrors = func(ctx context.Context) (registry.Mirrors, error) { return mirrorset.FromCluster(ctx, live) }
	demands := &hostedcontrolplane.Demands{}
	stores := &metrics.Stores{}
	taker := backups.Taker{
		Client:            mgr.GetClient(),
		Live:              live,
		DemandEtcd:        demands.DemandEtcd,
		Snapshot:          o.Datastore.Snapshot,
		Clock:             o.Clock,
		Runtime:           o.Runtime.Capabilities(),
		DefaultRecipients: o.BackupRecipients,
		Defaults:          o.BackupDefaults,
	}
	standbys := o.pool(taker)
	clusterChanged, clusterErr := hostedcluster.Setup(ctx, mgr, hostedcluster.Options{
		Controller: o.Controller,
		Clock:      o.Clock,
		Runtime:    o.Runtime,
		Resolver:   o.Resolver,
		Live:       live,
		Names:      names,
		Guests:     o.Guests,
		Taker:      taker,
		Platforms:  o.Platforms,
		Standbys:   standbys,
	})
	planeChanged, planeErr := hostedcontrolplane.Setup(ctx, mgr, hostedcontrolplane.Options{
		Controller: o.Controller,
		Clock:      o.Clock,
		Runtime:    o.Runtime,
		Guest:      o.Guest,
		Datastore:  o.Datastore,
		Resolver:   o.Resolver,
		Ignition:   o.Ignition,
		Demands:    demands,
		Stores:     stores,
	})
	supplies, poolErr := nodepool.Setup(ctx, mgr, nodepool.Options{
		Controller: o.Controller,
		Clock:      o.Clock,
		Runtime:    o.Runtime,
		Resolver:   o.Resolver,
		Live:       live,
		Names:      names,
		Platforms:  o.Platforms,
		Guests:     o.Guests,
	})
	machineErr := machine.Setup(ctx, mgr, machine.Options{
		Controller: o.Controller,
		Clock:      o.Clock,
		Platforms:  o.Platforms,
		Supplies:   supplies,
		Guests:     o.Guests,
		Live:       live,
	})
	ignition := &bootstrap.Server{
		Address:  o.IgnitionListen,
		Client:   mgr.GetClient(),
		Resolver: o.Resolver,
		Supplies: supplies,
		FindPlane: func(ctx context.Context, id string) (*bootstrap.Plane, error) {
			return owned.FindPlane(ctx, mgr.GetClient(), id)
		},
		Ready: o.Ready,
		Log:   o.Log.WithName("ignition"),
	}
	watchRuntime := manager.RunnableFunc(func(ctx context.Context) error {
		return o.Runtime.Watch(ctx, func(id string) {
			planeChanged(id)
			clusterChanged(id)
		})
	})
	keepStandbys := manager.RunnableFunc(func(ctx context.Context) error {
		if standbys != nil {
			standbys.Run(ctx, live)
		}
		return nil
	})
	// Only the leader runs this, so that no cluster is counted twice.
	measure := manager.RunnableFunc(func(ctx context.Context) error {
		collector := &metrics.Collector{Clusters: mgr.GetCache(), Stores: stores, Backups: backups.Times(mgr.GetCache(), o.BackupDefaults)}
		if err := controllermetrics.Registry.Register(collector); err != nil {
			return err
		}
		<-ctx.Done()
		controllermetrics.Registry.Unregister(collector)
		return nil
	})
	err = errors.Join(
		clusterErr, planeErr, poolErr, machineErr,
		openshiftcluster.Setup(mgr, openshiftcluster.Options{
			Architecture: o.Resolver.Architecture, DefaultRelease: o.Resolver.DefaultRelease(), Controller: o.Controller,
		}),
		backups.Setup(ctx, mgr, backups.Options{Taker: taker, Controller: o.Controller}),
		clientcertificate.Setup(mgr, clientcertificate.Options{Clock: o.Clock, Controller: o.Controller}),
		rollouts.Setup(mgr, rollouts.Options{Clock: o.Clock, Live: live, Controller: o.Controller}),
		protection.Setup(mgr, protection.Options{Names: names, Live: live, Controller: o.Controller}),
		mgr.Add(measure), mgr.Add(names), mgr.Add(ignition), mgr.Add(watchRuntime), mgr.Add(keepStandbys),
		mgr.Add(whenClusterAPIIsThere(mgr, names, o)),
	)
	if err != nil {
		return err
	}
	if o.Teams {
		if err := teams.Setup(mgr, o.Controller); err != nil {
			return err
		}
	}
	if o.Home != "" {
		if err := recovery.Setup(ctx, mgr, recovery.Options{Home: o.Home, Live: live, Controller: o.Controller}); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}
