package konnectivity

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/clock"
	frontend "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/proto/client"
	"sigs.k8s.io/apiserver-network-proxy/pkg/server"
	"sigs.k8s.io/apiserver-network-proxy/pkg/util"

	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
)

// Three things keep calls into the cluster working while API servers are replaced. Each server has a Lease, and
// agents dial until they have as many servers as there are Leases. A call that comes before the first agent waits
// for it. And a server that is told to stop serves on until its API server has ended its calls.

const (
	// agentTimeout is how long a call waits for an agent.
	agentTimeout = 15 * time.Second
	// drainTimeout and releaseTimeout together fit into the process's StopGrace.
	drainTimeout   = 3500 * time.Millisecond
	releaseTimeout = time.Second

	leaseDuration = 40 * time.Second
	leaseRenewal  = 15 * time.Second
	// leaseLabel is what agents look for by default.
	leaseLabel = "k8s-app=konnectivity-server"
)

// A tunnel passes the API server's calls on to the agents.
type tunnel struct {
	*server.ProxyServer
	// agentsExpected reports whether any is about to connect.
	agentsExpected func(context.Context) bool
	calls          atomic.Int32
}

func (t *tunnel) hasAgent() bool {
	ready, _ := t.Readiness.Ready()
	return ready
}

// Proxy serves one call.
func (t *tunnel) Proxy(stream frontend.ProxyService_ProxyServer) error {
	t.calls.Add(1)
	defer t.calls.Add(-1)
	if ctx := stream.Context(); !t.hasAgent() && t.agentsExpected(ctx) {
		// Without one in time, the call fails as it would have.
		_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, agentTimeout, true, func(context.Context) (bool, error) {
			return t.hasAgent(), nil
		})
	}
	return t.ProxyServer.Proxy(stream)
}

// drain returns when no call is open. It first gives the requests that the API server has accepted the time to make theirs.
func (t *tunnel) drain(ctx context.Context) {
	if !t.hasAgent() {
		return
	}
	_ = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, drainTimeout, false, func(context.Context) (bool, error) {
		return t.calls.Load() == 0, nil
	})
}

// agentsRun reports whether some agent is connected to a server, as far as its kubelet has said.
func agentsRun(ctx context.Context, api kubernetes.Interface) (bool, error) {
	set, err := api.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, addons.KonnectivityAgentName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && set.Status.NumberReady > 0, err
}

// expectAgents asks the API server beside this process. No agent can reach a pod that is not ready, and to wait for one
// would only hold up the start.
func expectAgents(own kubernetes.Interface) func(context.Context) bool {
	return func(ctx context.Context) bool {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if own.Discovery().RESTClient().Get().AbsPath("/readyz").Param("exclude", "kms-providers").Do(ctx).Error() != nil {
			return false
		}
		run, _ := agentsRun(ctx, own)
		return run
	}
}

// A lease announces this server to the agents.
type lease struct {
	api  kubernetes.Interface
	name string
	log  *slog.Logger
}

func (l lease) leases() coordinationv1client.LeaseInterface {
	return l.api.CoordinationV1().Leases(metav1.NamespaceSystem)
}

// keep renews the Lease until ctx ends, and then deletes it. A cluster with no agent has none, and so no writes.
func (l lease) keep(ctx context.Context) {
	const firstRetry = 500 * time.Millisecond
	held, retry := false, firstRetry
	for ctx.Err() == nil {
		renewed, err := l.renew(ctx)
		held = held || renewed
		pause := leaseRenewal
		if err == nil {
			retry = firstRetry
		} else if retry < leaseRenewal {
			pause = retry
			retry *= 2
		} else if ctx.Err() == nil {
			l.log.Warn("cannot announce this server to the agents", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	if held {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()
		_ = l.leases().Delete(ctx, l.name, metav1.DeleteOptions{}) // or it runs out
	}
}

// renew also deletes the Leases of servers that were killed.
func (l lease) renew(ctx context.Context) (renewed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if run, err := agentsRun(ctx, l.api); !run {
		return false, err
	}
	all, err := l.leases().List(ctx, metav1.ListOptions{LabelSelector: leaseLabel})
	if err != nil {
		return false, err
	}
	own := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.name}, Spec: coordinationv1.LeaseSpec{
		HolderIdentity:       &l.name,
		LeaseDurationSeconds: new(int32(leaseDuration.Seconds())),
		RenewTime:            new(metav1.NowMicro()),
	}}
	own.Labels, _ = labels.ConvertSelectorToLabelsMap(leaseLabel) // it is a constant
	for _, other := range all.Items {
		if other.Name == l.name {
			own.ResourceVersion = other.ResourceVersion
		} else if other.Spec.LeaseDurationSeconds != nil && !util.IsLeaseValid(clock.RealClock{}, other) {
			_ = l.leases().Delete(ctx, other.Name, metav1.DeleteOptions{}) // agents do not count it either way
		}
	}
	if own.ResourceVersion == "" {
		_, err = l.leases().Create(ctx, own, metav1.CreateOptions{})
	} else {
		_, err = l.leases().Update(ctx, own, metav1.UpdateOptions{})
	}
	return err == nil, err
}
