package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/lib/splice"
)

// A joiner lets a member find its own way into a cluster. Every cluster is initialized by its first member
// alone; the others, and any that lost its data, come in as learners, so the quorum is never at risk.
type joiner struct {
	// endpoint leads to the members that are ready.
	endpoint string
	// credential is a file with a client's certificate and key. founder is one that names the member
	// which may initialize the cluster, and is empty once that has held data.
	credential, founder string
	// timeout is how long a member with no data looks for another, in a cluster that has held some.
	timeout time.Duration
}

const (
	joinPause   = 500 * time.Millisecond
	joinTimeout = 15 * time.Second
)

var (
	errNoData = errors.New("its volume holds no data")
	errAlone  = errors.New("no other member answers")
)

// refuse is one line, since a pod's termination message is reduced to that.
func refuse(cause error) error {
	return fmt.Errorf("%w; %s -> put the volume back, restore a backup with --replace, or destroy the cluster",
		cause, datadir.NeverEmpty)
}

func (j joiner) connect(ctx context.Context, config *embed.Config) (*clientv3.Client, error) {
	// The client would wait for an endpoint that refuses it.
	conn, err := splice.Dial(ctx, strings.TrimPrefix(j.endpoint, "https://"))
	if err != nil {
		return nil, err
	}
	_ = conn.Close()
	secure, err := transport.TLSInfo{
		CertFile:      j.credential,
		KeyFile:       j.credential,
		TrustedCAFile: config.ClientTLSInfo.TrustedCAFile,
	}.ClientConfig()
	if err != nil {
		return nil, err
	}
	return clientv3.New(clientv3.Config{
		Endpoints:   []string{j.endpoint},
		TLS:         secure,
		Logger:      zap.NewNop(),
		Context:     ctx,
		DialOptions: []grpc.DialOption{grpc.WithNoProxy()},
	})
}

// retry logs each new reason once.
func retry(ctx context.Context, doing string, try func(context.Context) error) error {
	var last string
	return wait.PollUntilContextCancel(ctx, joinPause, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		err := try(ctx)
		if err != nil && err.Error() != last {
			last = err.Error()
			fmt.Fprintf(os.Stderr, "%s: %s\n", doing, last)
		}
		if errors.Is(err, errAlone) {
			return false, err
		}
		return err == nil, nil
	})
}

// prepare sets how a member starts. One whose store is whole needs nothing.
func (j joiner) prepare(ctx context.Context, config *embed.Config) error {
	// The plan uses the control plane's ID as the token.
	store := datadir.StoreIn(config.Dir)
	id := config.InitialClusterToken
	if err := store.CheckOwner(id); err != nil {
		return refuse(err)
	}
	damage := store.Check(id)
	if damage == nil {
		return nil
	}
	if !store.Initialized() {
		damage = errNoData
	}
	began := time.Now()
	return retry(ctx, "this member has no data, and waits to join the others", func(ctx context.Context) error {
		c, err := j.connect(ctx, config)
		if err == nil {
			defer c.Close()
			return join(ctx, c, config)
		}
		founder, _ := os.ReadFile(j.founder)
		switch {
		case string(founder) == config.Name && !store.Initialized():
			config.InitialCluster = config.Name + "=" + config.AdvertisePeerUrls[0].String()
			return nil
		case (len(founder) == 0 || store.Initialized()) && time.Since(began) > j.timeout:
			return refuse(fmt.Errorf("%w, and %w", damage, errAlone))
		default:
			return err
		}
	})
}

// join has a member start as a new learner of a running cluster.
func join(ctx context.Context, c *clientv3.Client, config *embed.Config) error {
	own := config.AdvertisePeerUrls[0].String()
	members, err := enlist(ctx, c, own)
	if err != nil {
		return err
	}
	var known []string
	for _, m := range members {
		name := m.Name
		if slices.Contains(m.PeerURLs, own) {
			name = config.Name
		} else if name == "" {
			name = fmt.Sprint(m.ID)
		}
		known = append(known, name+"="+m.PeerURLs[0])
	}
	config.InitialCluster = strings.Join(known, ",")
	config.ClusterState = embed.ClusterStateFlagExisting
	// A quorum has accepted the learner, and so holds all that is left of a damaged store.
	return os.RemoveAll(string(datadir.StoreIn(config.Dir)))
}

// enlist has the cluster expect a new learner at a peer URL, in place of any member that ran there before.
func enlist(ctx context.Context, c *clientv3.Client, own string) ([]*etcdserverpb.Member, error) {
	listed, err := c.MemberList(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range listed.Members {
		if !slices.Contains(m.PeerURLs, own) {
			continue
		}
		if m.Name == "" {
			return listed.Members, nil // it was added, and never started
		}
		if _, err := c.MemberRemove(ctx, m.ID); err != nil {
			return nil, err
		}
	}
	added, err := c.MemberAddAsLearner(ctx, []string{own})
	if err != nil {
		return nil, err
	}
	return added.Members, nil
}

// promote makes a learner a voter, once it has caught up.
func (j joiner) promote(ctx context.Context, config *embed.Config, member *embed.Etcd) error {
	return retry(ctx, "this member waits to become a voter", func(ctx context.Context) error {
		if !member.Server.IsLearner() {
			return nil
		}
		c, err := j.connect(ctx, config)
		if err != nil {
			return err
		}
		defer c.Close()
		_, err = c.MemberPromote(ctx, uint64(member.Server.MemberID()))
		return err
	})
}
