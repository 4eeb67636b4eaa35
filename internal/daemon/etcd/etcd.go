// Package etcd runs one member of a control plane's datastore, from etcd's own library.
package etcd

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/pkg/v3/flags"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/lib/health"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// options are the flags that Hangar adds to etcd's own.
type options struct {
	// health is where probes are answered, and restore a file with a RestoreOrder.
	health, restore string
	join            joiner
	// quotaLimit, if not 0, is how far the quota may be raised for a store that is too large for it already.
	quotaLimit int64
	// dryRun has the member stop as soon as it is ready, which shows that its flags are in order.
	dryRun bool
}

// Run takes etcd's own flags, and those of options. It serves until ctx ends.
func Run(ctx context.Context, args []string) error {
	config, o, err := parse(args)
	if err != nil {
		return err
	}
	var ready atomic.Pointer[func(context.Context) error]
	// etcd's own health listener would also give its metrics to anyone.
	err = health.Serve(ctx, o.health, func(ctx context.Context) error {
		if check := ready.Load(); check != nil {
			return (*check)(ctx)
		}
		return errors.New("starting")
	})
	if err != nil {
		return err
	}
	// A large snapshot takes longer to arrive than a runtime waits for a start.
	err = o.findData(ctx, config, func() { ready.Store(new(func(context.Context) error { return nil })) })
	ready.Store(nil)
	if ctx.Err() != nil {
		return nil // It was asked to stop.
	}
	if err != nil {
		return err
	}
	if err := o.fitQuota(config); err != nil {
		return err
	}
	member, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	defer func() {
		member.Close()
		if err := trimLog(config.Dir); err != nil {
			fmt.Fprintln(os.Stderr, "the log keeps its spare room:", err)
		}
	}()
	if o.join.endpoint != "" {
		if err := datadir.StoreIn(config.Dir).Claim(config.InitialClusterToken); err != nil {
			return err
		}
	}
	go leadIfAlone(ctx, member.Server)
	select {
	case <-member.Server.ReadyNotify():
	case <-member.Server.StopNotify():
		return errors.New("etcd stopped while starting")
	case <-ctx.Done():
		member.Server.HardStop()
		return nil
	}
	if o.dryRun {
		return nil
	}
	if o.join.endpoint != "" && o.join.promote(ctx, config, member) != nil {
		return nil
	}
	ready.Store(new(func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_, err := member.Server.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("health")})
		return err
	}))
	go (&maintainer{server: member.Server, quota: config.QuotaBackendBytes}).run(ctx)
	if o.restore != "" {
		go volume(config.Dir).dropReplaced(ctx, o.restore)
	}
	select {
	case <-ctx.Done():
		return nil
	case <-member.Server.StopNotify():
		return errors.New("etcd stopped")
	case err := <-member.Err():
		return fmt.Errorf("etcd's listener failed: %w", err)
	}
}

// findData sees to it that a member has its store, or knows where to get it.
func (o options) findData(ctx context.Context, config *embed.Config, receiving func()) error {
	if o.restore != "" {
		if err := o.followRestore(ctx, config, receiving); err != nil {
			return err
		}
	}
	if o.join.endpoint == "" {
		return nil
	}
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	return o.join.prepare(ctx, config)
}

func (o options) followRestore(ctx context.Context, config *embed.Config, receiving func()) error {
	order, err := statefile.Read[datadir.RestoreOrder](o.restore)
	if err != nil {
		return err
	}
	data := volume(config.Dir)
	if err := data.obey(order, config.Name); err != nil {
		return err
	}
	switch {
	case data.hasData():
		return nil
	case order.Step == datadir.Try && order.Receiver == config.Name:
		return data.receive(ctx, config, receiving)
	case o.join.endpoint == "":
		return refuse(errNoData)
	default:
		return nil
	}
}

// fitQuota keeps a lower quota from locking a cluster out of writes.
func (o options) fitQuota(config *embed.Config) error {
	if o.quotaLimit == 0 {
		return nil
	}
	data := volume(config.Dir)
	if config.ClusterState == embed.ClusterStateFlagExisting && !data.hasData() {
		// It is yet to be sent the store. Until its next start, the other members' quotas bound that.
		config.QuotaBackendBytes = o.quotaLimit
		return nil
	}
	least, err := data.leastQuota(o.quotaLimit)
	config.QuotaBackendBytes = max(config.QuotaBackendBytes, least)
	return err
}

func parse(args []string) (config *embed.Config, o options, _ error) {
	config = embed.NewConfig()
	set := flag.NewFlagSet("etcd", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	config.AddFlags(set)
	set.StringVar(&config.ClusterState, "initial-cluster-state", embed.ClusterStateFlagNew, "")
	set.StringVar(&o.health, "health-address", "", "")
	set.BoolVar(&o.dryRun, "dry-run", false, "")
	set.StringVar(&o.restore, "restore", "", "")
	set.Int64Var(&o.quotaLimit, "quota-limit", 0, "")
	set.StringVar(&o.join.endpoint, "join", "", "")
	set.StringVar(&o.join.credential, "join-credential", "", "")
	set.StringVar(&o.join.founder, "join-founder", "", "")
	o.join.timeout = joinTimeout
	if err := set.Parse(args); err != nil {
		return nil, o, err
	}
	// AddFlags leaves it to its caller to copy these.
	config.ListenPeerUrls = flags.UniqueURLsFromFlag(set, "listen-peer-urls")
	config.AdvertisePeerUrls = flags.UniqueURLsFromFlag(set, "initial-advertise-peer-urls")
	config.ListenClientUrls = flags.UniqueURLsFromFlag(set, "listen-client-urls")
	config.AdvertiseClientUrls = flags.UniqueURLsFromFlag(set, "advertise-client-urls")
	config.CipherSuites = flags.StringsFromFlag(set, "cipher-suites")
	config.MaxConcurrentStreams = flags.Uint32FromFlag(set, "max-concurrent-streams")
	if !config.ClientTLSInfo.Empty() {
		// Unless HTTP has a listener of its own, etcd passes gRPC over TLS through net/http, which costs CPU and can starve
		// watches. Nothing calls this one. It is an abstract socket, so it takes neither a port nor a file.
		// etcd first removes a file of that name. Without the slash, that fails on a pod's read-only file system.
		config.ListenClientHttpUrls = []url.URL{{Scheme: "unixs", Path: "@hangar-etcd/" + rand.Text()}}
	}
	set.Visit(func(f *flag.Flag) { config.FlagsExplicitlySet[f.Name] = true })
	return config, o, nil
}
