// Package etcd runs one member of a control plane's datastore, from etcd's own library.
package etcd

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/pkg/v3/flags"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/hangar-project/hangar/internal/health"
)

// Run takes etcd's own flags, --health-address for probes, and those of a joiner. It serves until ctx ends.
func Run(ctx context.Context, args []string) error {
	var join joiner
	config, healthAddress, err := parse(args, &join)
	if err != nil {
		return err
	}
	if join.endpoint != "" {
		config.InitialCluster = config.InitialClusterFromName(config.Name)
		if err := join.prepare(ctx, config); errors.Is(err, errAlone) {
			return err
		} else if err != nil {
			return nil // It was asked to stop.
		}
	}
	member, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	defer member.Close()
	select {
	case <-member.Server.ReadyNotify():
	case <-member.Server.StopNotify():
		return errors.New("etcd stopped while starting")
	case <-ctx.Done():
		member.Server.HardStop()
		return nil
	}
	if join.endpoint != "" && join.promote(ctx, config, member) != nil {
		return nil
	}
	// etcd's own health listener would also give its metrics to anyone.
	err = health.Serve(ctx, healthAddress, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_, err := member.Server.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("health")})
		return err
	})
	if err != nil {
		return err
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

func parse(args []string, join *joiner) (*embed.Config, string, error) {
	config := embed.NewConfig()
	set := flag.NewFlagSet("etcd", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	config.AddFlags(set)
	set.StringVar(&config.ClusterState, "initial-cluster-state", embed.ClusterStateFlagNew, "")
	healthAddress := set.String("health-address", "", "")
	set.StringVar(&join.endpoint, "join", "", "")
	set.StringVar(&join.credential, "join-credential", "", "")
	set.StringVar(&join.founder, "join-founder", "", "")
	if err := set.Parse(args); err != nil {
		return nil, "", err
	}
	// AddFlags leaves it to its caller to copy these.
	config.ListenPeerUrls = flags.UniqueURLsFromFlag(set, "listen-peer-urls")
	config.AdvertisePeerUrls = flags.UniqueURLsFromFlag(set, "initial-advertise-peer-urls")
	config.ListenClientUrls = flags.UniqueURLsFromFlag(set, "listen-client-urls")
	config.AdvertiseClientUrls = flags.UniqueURLsFromFlag(set, "advertise-client-urls")
	config.CipherSuites = flags.StringsFromFlag(set, "cipher-suites")
	config.MaxConcurrentStreams = flags.Uint32FromFlag(set, "max-concurrent-streams")
	set.Visit(func(f *flag.Flag) { config.FlagsExplicitlySet[f.Name] = true })
	return config, *healthAddress, nil
}
