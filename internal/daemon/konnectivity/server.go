// Package konnectivity is the process beside an API server that workers connect to. It runs the
// upstream tunnel server, passes requests for configuration on to the ignition server, and carries the API server's
// calls to the outside.
package konnectivity

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/google/uuid"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	frontend "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/proto/client"
	"sigs.k8s.io/apiserver-network-proxy/pkg/server"
	"sigs.k8s.io/apiserver-network-proxy/pkg/server/proxystrategies"
	"sigs.k8s.io/apiserver-network-proxy/proto/agent"

	"github.com/hangar-project/hangar/internal/daemon/egress"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/health"
	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

type options struct {
	socket, agents, health, certificate, kubeconfig string
	api, ignition, operator, id, egress             string
	servers                                         int
	routes                                          routes
}

// Run serves until ctx ends. Upstream's own main is not used: it would open an admin port to anyone,
// and never read a renewed certificate.
func Run(ctx context.Context, args []string, log *slog.Logger) error {
	var o options
	flags := flag.NewFlagSet("konnectivity", flag.ContinueOnError)
	flags.StringVar(&o.socket, "socket", "", "the Unix socket for the API server")
	flags.StringVar(&o.agents, "agent-address", "", "where agents connect")
	flags.StringVar(&o.health, "health-address", "", "where to answer probes")
	flags.StringVar(&o.certificate, "certificate", "", "the serving certificate with its key")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "for checking the agents' tokens")
	flags.StringVar(&o.api, "api-address", "", "the API server beside this process")
	flags.IntVar(&o.servers, "server-count", 1, "how many servers each agent connects to")
	flags.StringVar(&o.ignition, "ignition-address", "", "where workers ask for their configuration")
	flags.StringVar(&o.operator, "ignition-server", "", "who answers them")
	flags.StringVar(&o.id, "id", "", "the control plane's ID")
	flags.StringVar(&o.egress, "egress-config", "", "what the API server may call outside its cluster")
	flags.Var(&o.routes, "route", "an address that is reached from here, and where it is")
	if err := flags.Parse(args); err != nil {
		return err
	}
	api, own, err := o.clients()
	if err != nil {
		return err
	}
	id := uuid.NewString()
	proxy := &tunnel{ProxyServer: o.proxy(id, api), agentsExpected: expectAgents(own)}
	return o.serve(ctx, proxy, lease{api: api, name: "konnectivity-server-" + id, log: log}, log)
}

// serve goes on after stop has ended, until the calls are drained.
func (o *options) serve(stop context.Context, proxy *tunnel, announced lease, log *slog.Logger) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	context.AfterFunc(stop, func() {
		proxy.drain(ctx)
		cancel()
	})
	_ = os.Remove(o.socket) // a killed server leaves it behind
	var listen net.ListenConfig
	forAPIServer, socketErr := listen.Listen(ctx, "unix", o.socket)
	forAgents, agentsErr := listen.Listen(ctx, "tcp", o.agents)
	forIgnition, ignitionErr := listen.Listen(ctx, "tcp", o.ignition)
	if err := errors.Join(socketErr, agentsErr, ignitionErr); err != nil {
		return err
	}
	front := grpc.NewServer()
	o.routes.ProxyServiceServer = proxy
	frontend.RegisterProxyServiceServer(front, &o.routes)
	back := grpc.NewServer(
		// A node that loses power closes nothing, and would go on being chosen for calls.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 20 * time.Second, Timeout: 10 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second, PermitWithoutStream: true}),
	)
	agent.RegisterAgentServiceServer(back, proxy)

	all, ctx := errgroup.WithContext(ctx)
	if err := egress.Start(ctx, all, o.egress, &tls.Config{GetCertificate: o.load}, log); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() {
		front.Stop()
		back.Stop()
	})
	all.Go(func() error { return front.Serve(forAPIServer) })
	all.Go(func() error { return back.Serve(listenForAgents(ctx, forAgents, o.load, o.api)) })
	all.Go(func() error { return health.Serve(ctx, o.health, func(context.Context) error { return nil }) })
	all.Go(func() error {
		announced.keep(ctx)
		return nil
	})
	// All clusters share the ignition server, so one's further clients wait here.
	const relayed = 256
	forIgnition = netutil.LimitListener(forIgnition, relayed)
	go splice.Serve(ctx, forIgnition, log, func(ctx context.Context, _ net.Conn) (net.Conn, error) {
		return ignition.Relay(ctx, o.operator, o.id)
	})
	log.Info("serving", "agents", o.agents, "ignition", o.ignition)
	return all.Wait()
}

// clients returns one for any API server that is ready, and one for that beside this process.
func (o *options) clients() (api, own kubernetes.Interface, err error) {
	config, err := clientcmd.BuildConfigFromFlags("", o.kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	config.QPS = -1
	api, err = kubernetes.NewForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	config.Host = "https://" + o.api
	config.ServerName = "localhost"
	config.Proxy = http.ProxyURL(nil)
	own, err = kubernetes.NewForConfig(config)
	return api, own, err
}

func (o *options) proxy(id string, api kubernetes.Interface) *server.ProxyServer {
	const queued = 150
	// A call to a kubelet goes through that node's own agent, and any other through any.
	strategies := []proxystrategies.ProxyStrategy{
		proxystrategies.ProxyStrategyDestHost, proxystrategies.ProxyStrategyDefault,
	}
	return server.NewProxyServer(id, strategies, o.servers, &server.AgentTokenAuthenticationOptions{
		Enabled:                true,
		KubernetesClient:       api,
		AgentNamespace:         metav1.NamespaceSystem,
		AgentServiceAccount:    addons.KonnectivityAgentName,
		AuthenticationAudience: addons.KonnectivityAudience,
	}, queued)
}

func (o *options) load(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(o.certificate, o.certificate)
	return &certificate, err
}
