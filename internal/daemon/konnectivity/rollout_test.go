package konnectivity

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	tunnelclient "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/pkg/client"
	frontend "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/proto/client"
	"sigs.k8s.io/apiserver-network-proxy/pkg/agent"
	"sigs.k8s.io/apiserver-network-proxy/pkg/server"
	"sigs.k8s.io/apiserver-network-proxy/pkg/server/proxystrategies"
	agentproto "sigs.k8s.io/apiserver-network-proxy/proto/agent"

	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/test/framework"
)

// The API server's client, the tunnel server and the agent are the real ones.
func TestACallWaitsForTheFirstAgentAndIsDrained(t *testing.T) {
	backend := httptest.NewServer(http.NotFoundHandler())
	defer backend.Close()
	asked := make(chan bool, 1)
	strategies := []proxystrategies.ProxyStrategy{proxystrategies.ProxyStrategyDefault}
	calls := &tunnel{
		ProxyServer:    server.NewProxyServer("id", strategies, 1, &server.AgentTokenAuthenticationOptions{}, 10),
		agentsExpected: func(context.Context) bool { return <-asked },
	}
	both := grpc.NewServer()
	socket := framework.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	frontend.RegisterProxyServiceServer(both, calls)
	agentproto.RegisterAgentServiceServer(both, calls)
	go func() { _ = both.Serve(socket) }()
	defer both.Stop()
	plain := grpc.WithTransportCredentials(insecure.NewCredentials())
	call := func() (net.Conn, error) {
		through, err := tunnelclient.CreateSingleUseGrpcTunnelWithContext(t.Context(), t.Context(),
			socket.Addr().String(), plain)
		if err != nil {
			return nil, err
		}
		return through.DialContext(t.Context(), "tcp", backend.Listener.Addr().String())
	}

	asked <- false
	_, err := call()
	framework.ErrorContains(t, err, "No agent available")

	go func() {
		asked <- true
		asked <- true // the call has taken the first, and so has come before any agent
		config := agent.ClientSetConfig{
			Address:        socket.Addr().String(),
			AgentID:        "node",
			SyncInterval:   time.Second,
			ProbeInterval:  time.Second,
			DialOptions:    []grpc.DialOption{plain},
			XfrChannelSize: 10,
		}
		agents := config.NewAgentClientSet(nil, t.Context().Done())
		agents.SetServerCounter(agent.NewResponseBasedCounter(agents))
		agents.Serve()
	}()
	conn := framework.Must(call())(t)

	drained := make(chan int32)
	go func() {
		calls.drain(t.Context())
		drained <- calls.calls.Load()
	}()
	time.AfterFunc(time.Second, func() { _ = conn.Close() })
	if open := <-drained; open != 0 {
		t.Errorf("the drain ended with %d calls open", open)
	}
}

func TestAServerHasALeaseWhileAgentsRun(t *testing.T) {
	agents := &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: addons.KonnectivityAgentName},
	}
	api := fake.NewClientset(agents)
	killed := lease{api: api, name: "killed"}
	own := lease{api: api, name: "own", log: slog.Default()}
	if framework.Must(killed.renew(t.Context()))(t) {
		t.Error("a cluster with no agent is written to")
	}
	agents.Status.NumberReady = 1
	framework.Check(t, api.Tracker().Update(appsv1.SchemeGroupVersion.WithResource("daemonsets"), agents, agents.Namespace))
	framework.Must(killed.renew(t.Context()))(t)
	stale := framework.Must(killed.leases().Get(t.Context(), killed.name, metav1.GetOptions{}))(t)
	stale.Spec.RenewTime.Time = time.Now().Add(-2 * leaseDuration)
	framework.Must(killed.leases().Update(t.Context(), stale, metav1.UpdateOptions{}))(t)

	counted := func() []coordinationv1.Lease {
		return framework.Must(own.leases().List(t.Context(), metav1.ListOptions{LabelSelector: leaseLabel}))(t).Items
	}
	ctx, stop := context.WithCancel(t.Context())
	var keeping sync.WaitGroup
	keeping.Go(func() { own.keep(ctx) })
	framework.Eventually(t, func() error {
		if all := counted(); len(all) != 1 || all[0].Name != own.name {
			return fmt.Errorf("the Leases are %v", all)
		}
		return nil
	})
	stop()
	keeping.Wait()
	if all := counted(); len(all) > 0 {
		t.Errorf("a server that has stopped is still counted: %v", all)
	}
}
