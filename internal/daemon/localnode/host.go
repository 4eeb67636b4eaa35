//go:build linux

package localnode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hangar-project/hangar/internal/daemon/localregistry"
	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// A host serves the nodes what they need of the machine.
type host struct {
	Cluster
	settings Settings
	router   control
	log      *slog.Logger
}

// RunHost runs a cluster's nodes until ctx ends. They end with it, as in a power cut.
func RunHost(ctx context.Context, c Cluster, log *slog.Logger) error {
	settings, err := statefile.Read[Settings](c.SettingsFile())
	if err != nil {
		return err
	}
	cgroup, err := c.takeCgroup(ctx)
	if err != nil {
		return err
	}
	own, theirs, err := newControl()
	if err != nil {
		return err
	}
	defer own.Close()
	work, working := errgroup.WithContext(ctx)
	router := self(working, "router", string(c.Home), c.ID, cgroup)
	router.Stderr = os.Stderr
	router.ExtraFiles = []*os.File{theirs}
	err = startMapped(ctx, router, unix.CLONE_NEWNET|unix.CLONE_NEWPID)
	_ = theirs.Close()
	if err != nil {
		return err
	}
	h := &host{Cluster: c, settings: settings, router: own, log: log}
	work.Go(func() error { return fmt.Errorf("the router ended: %w", router.Wait()) })
	work.Go(func() error { return h.serve(working, work) })
	if err := work.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// serve takes the router's sockets, in the order in which that sends them.
func (h *host) serve(ctx context.Context, work *errgroup.Group) error {
	_, redirected, redirectedErr := receiveAs(h.router, net.FileListener)
	_, registry, registryErr := receiveAs(h.router, net.FileListener)
	_, dnsStreams, streamsErr := receiveAs(h.router, net.FileListener)
	_, dnsPackets, packetsErr := receiveAs(h.router, net.FilePacketConn)
	if errors.Join(redirectedErr, registryErr, streamsErr, packetsErr) != nil {
		return nil //nolint:nilerr // the router has ended, and says why
	}
	images := &localregistry.Server{Store: h.Images(), Port: h.settings.RegistryPort, BuiltIn: h.systemImage}
	names := resolver{file: "/etc/resolv.conf", port: dnsPort}
	for _, serve := range []func(){
		func() { splice.Serve(ctx, redirected, h.log, h.dialOut) },
		func() { splice.Serve(ctx, dnsStreams, h.log, names.dial) },
		func() { names.serve(ctx, dnsPackets) },
		func() { serveHTTP(ctx, registry, images.ForNodes()) },
		func() { h.serveRegistry(ctx, images) },
	} {
		work.Go(func() error {
			serve()
			return nil
		})
	}
	return h.publish(ctx)
}

// serveRegistry keeps trying its port. The nodes do not need it.
func (h *host) serveRegistry(ctx context.Context, images *localregistry.Server) {
	address := netip.AddrPortFrom(loopback(), h.settings.RegistryPort)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
		if err != nil {
			h.log.Error("nothing can be pushed to the registry", "error", err)
			return
		}
		serveHTTP(ctx, localregistry.OwnUserOnly(socket), images.ForUser())
	}, 30*time.Second)
}

func serveHTTP(ctx context.Context, socket net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(socket) // it ends when it is closed
}

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }
