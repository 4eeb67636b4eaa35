package etcd

import (
	"cmp"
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

	"github.com/hangar-project/hangar/internal/lib/splice"
)

// A joiner lets a member find its own way into a cluster. Every cluster is founded by its first member
// alone; the others, and any that lost its data, come in as learners, so the quorum is never at risk.
type joiner struct {
	// endpoint leads to the members that are ready.
	endpoint string
	// credential is a file with a client's certificate and key. founder is one that names the member
	// which may found the cluster, and is empty once that has held data.
	credential, founder string
}

const (
	joinPause = 500 * time.Millisecond
	// alonePatience is how long a member with no data looks for another, in a cluster that has held some.
	alonePatience = 15 * time.Second
)

var errAlone = errors.New("its volume holds no data, and no other member answers; Hangar does not start an empty cluster in its place -> put the volume back, restore a backup, or destroy the cluster")

func (j joiner) connect(ctx context.Context, config *embed.Config) (*clientv3.Client, error) {
	// The client would wait for an endpoint that refuses it.
	conn, err := splice.Dial(ctx, strings.TrimPrefix(j.endpoint, "https://"))
	if err != nil {
		return nil, err
	}
	_ = conn.Close()
	secure, err := transport.TLSInfo{CertFile: j.credential, KeyFile: j.credential, TrustedCAFile: config.ClientTLSInfo.TrustedCAFile}.ClientConfig()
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

// retry tells of each new reason once.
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

// prepare sets how a member starts. One that has data needs nothing.
func (j joiner) prepare(ctx context.Context, config *embed.Config) error {
	own := config.AdvertisePeerUrls[0].String()
	if volume(config.Dir).hasData() {
		return nil
	}
	began := time.Now()
	return retry(ctx, "this member has no data, and waits to join the others", func(ctx context.Context) error {
		c, err := j.connect(ctx, config)
		if founder, _ := os.ReadFile(j.founder); err != nil && string(founder) == config.Name {
			config.InitialCluster = config.Name + "=" + own
			return nil
		} else if err != nil && len(founder) == 0 && time.Since(began) > alonePatience {
			return errAlone
		} else if err != nil {
			return err
		}
		defer c.Close()
		members, err := enlist(ctx, c, own)
		var known []string
		for _, m := range members {
			if slices.Contains(m.PeerURLs, own) {
				m.Name = config.Name
			}
			known = append(known, cmp.Or(m.Name, fmt.Sprint(m.ID))+"="+m.PeerURLs[0])
		}
		config.InitialCluster, config.ClusterState = strings.Join(known, ","), embed.ClusterStateFlagExisting
		return err
	})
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
		} else if m.Name == "" {
			return listed.Members, nil // it was added, and never started
		} else if _, err := c.MemberRemove(ctx, m.ID); err != nil {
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
