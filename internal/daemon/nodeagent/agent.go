package nodeagent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// An agent does on a node what the kubelet does not: it leads pods to the control plane, answers for
// the mirrors, makes the pods' routes and filters, and applies new configurations.
type agent struct {
	disk     Disk
	log      *slog.Logger
	services services
	// ready is called when the kubelet may start.
	ready func(ignition.Settings)
}

// agentLock is held by the agent, and by a join or leave.
const agentLock = home.Lock("/run/hangar-node.lock")

// RunAgent is the agent as systemd runs it.
func RunAgent(ctx context.Context, log *slog.Logger) error {
	unlock, err := agentLock.Take(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	a := &agent{
		disk:     "/",
		log:      log,
		services: underSystemd{},
		ready:    func(ignition.Settings) { _, _ = daemon.SdNotify(false, daemon.SdNotifyReady) },
	}
	// systemd starts it again, from the binary that came with the new configuration.
	if err := a.serve(ctx); !errors.Is(err, errUpdated) && ctx.Err() == nil {
		return err
	}
	return nil
}

var errUpdated = errors.New("the configuration has changed")

// serve works by the machine's settings until they change.
func (a *agent) serve(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := a.disk.Settings()
	if err != nil {
		return err
	}
	runtime, err := a.disk.runtime(ctx, s)
	if err != nil {
		return err
	}
	if err := errors.Join(a.disk.describeMachine(runtime), a.disk.passOnGates(ctx, s), a.listen(ctx, s, &background)); err != nil {
		return err
	}
	a.prepareMachine(ctx, s, runtime)
	if err := a.disk.writeFlags(); err != nil {
		return err
	}
	a.closeUntilKnown(s)
	a.ready(s)
	api, name, err := a.disk.connect(ctx, s)
	if err != nil {
		return err
	}
	if len(s.PodNetwork) > 0 {
		background.Go(func() { a.keepPodNetwork(ctx, api, name, s, runtime) })
		background.Go(func() { a.keepPolicies(ctx, api, name, s, runtime) })
	}
	background.Go(func() { a.keepVolumes(ctx, api, name) })
	return a.follow(ctx, api, name, s)
}

// prepareMachine does what a node is better off with, but can start without.
func (a *agent) prepareMachine(ctx context.Context, s ignition.Settings, r containerRuntime) {
	if err := a.disk.takeOverReboots(ctx); err != nil {
		a.log.Error("the machine may reboot itself with no drain", "error", err)
	}
	if err := a.disk.settleAddresses(s); err != nil {
		a.log.Error("the kubelet is left to choose the node's address", "error", err)
	}
	if len(s.Mirrors) == 0 {
		return
	}
	if err := a.disk.pointAtMirrors(ctx, r); err != nil {
		a.log.Error("containerd ignores the mirrors", "error", err)
	}
}

func (a *agent) listen(ctx context.Context, s ignition.Settings, background *sync.WaitGroup) error {
	var listen net.ListenConfig
	for _, forward := range s.Forwards {
		if err := ownAddress(forward.Listen.Addr(), true); err != nil {
			return fmt.Errorf("taking the address %s: %w", forward.Listen.Addr(), err)
		}
		socket, err := listen.Listen(ctx, "tcp", forward.Listen.String())
		if err != nil {
			return err
		}
		background.Go(func() { splice.Serve(ctx, socket, a.log, a.disk.dialer(forward)) })
	}
	if len(s.Mirrors) == 0 {
		return nil
	}
	options := registry.Options{Mirrors: s.Mirrors}
	options.TrustBundle, _ = os.ReadFile(a.disk.path(ignition.TrustFile))
	if secret, err := os.ReadFile(a.disk.path(ignition.PullSecretFile)); err == nil {
		options.Credentials, err = registry.ParseCredentials(secret)
		if err != nil {
			a.log.Error("the mirrors are asked with no credential", "file", ignition.PullSecretFile, "error", err)
		}
	}
	mirrors, err := registry.NewClient(options)
	if err != nil {
		return err
	}
	socket, err := listen.Listen(ctx, "tcp", ignition.MirrorAddress)
	if err != nil {
		return err
	}
	// Each version of containerd asks for another tag of pause, and any of them will do.
	handler := mirrors.MirrorServer(map[string]string{addons.PauseRepository: addons.PauseTag})
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() {
		_ = server.Close()
		mirrors.Close()
	})
	background.Go(func() { _ = server.Serve(socket) })
	return nil
}

func (d Disk) dialer(forward ignition.Forward) splice.Dialer {
	ca, _ := os.ReadFile(d.path(ignition.CAFile)) // without it no certificate is trusted
	wrapped := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: 10 * time.Second},
		Config:    &tls.Config{RootCAs: x509.NewCertPool(), NextProtos: []string{forward.Carries}},
	}
	wrapped.Config.RootCAs.AppendCertsFromPEM(ca)
	return func(ctx context.Context, _ net.Conn) (net.Conn, error) {
		if forward.Carries == "" {
			return splice.Dial(ctx, forward.To)
		}
		return wrapped.DialContext(ctx, "tcp", forward.To)
	}
}

// connect waits for the kubelet to have its certificate, and speaks as the same node.
func (d Disk) connect(ctx context.Context, s ignition.Settings) (api kubernetes.Interface, name string, err error) {
	err = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) {
		certificate, err := d.credential()
		if err == nil {
			name = strings.TrimPrefix(certificate.Leaf.Subject.CommonName, "system:node:")
		}
		return err == nil, nil
	})
	if err != nil {
		return nil, "", err
	}
	api, err = kubernetes.NewForConfig(&rest.Config{
		Host:           "https://" + s.API,
		UserAgent:      "hangar-node",
		Proxy:          http.ProxyURL(nil),
		WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{
			CAFile:   d.path(ignition.CAFile),
			CertFile: d.path(ignition.NodeCredential),
			KeyFile:  d.path(ignition.NodeCredential),
		},
	})
	return api, name, err
}
