package olm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/test/bufconn"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/lib/health"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/olm/catalog"
)

// relayDomain has the names that only a Relay knows: CONTENT.NAMESPACE below it.
const relayDomain = ".catalogs.hangar.internal"

func relayAddress(namespace, id string) string {
	return fmt.Sprintf("%s.%s%s:%d", id, namespace, relayDomain, catalog.Port)
}

// A relay is the proxy through which a hosted OLM dials every catalog. It serves Hangar's own itself, from the
// cluster's ConfigMaps, and reaches those in the cluster through its API server. It dials nothing else.
type relay struct {
	client client.Client
	config *rest.Config
	log    *slog.Logger
	// room bounds the catalogs that are held at once, by their unpacked sizes.
	room *semaphore.Weighted
}

// Relay serves SOCKS5 at a loopback address, to processes of this user only, until ctx ends.
func Relay(ctx context.Context, config *rest.Config, address, healthAddress string, log *slog.Logger) error {
	c, err := Connect(config)
	if err != nil {
		return err
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	if err := health.Serve(ctx, healthAddress, func(context.Context) error { return nil }); err != nil {
		return err
	}
	r := &relay{c, config, log, semaphore.NewWeighted(2 * catalog.MaxUnpacked)}
	splice.Serve(ctx, socket, log, r.answer)
	return nil
}

func (r *relay) answer(ctx context.Context, caller net.Conn) (net.Conn, error) {
	if !isSameUser(caller) {
		return nil, splice.ErrRefused
	}
	host, port, err := acceptSOCKS(caller)
	if err != nil {
		return nil, err
	}
	var backend net.Conn
	if own, ok := strings.CutSuffix(host, relayDomain); ok {
		backend, err = r.serve(ctx, own)
	} else {
		backend, err = r.forward(ctx, host, port)
	}
	if err != nil {
		r.log.Error("cannot reach a catalog", "host", host, "port", port, "error", problem.OneLine(err))
	}
	replySOCKS(caller, err == nil)
	return backend, err
}

// serve holds a catalog for as long as OLM's connection to it lasts.
func (r *relay) serve(ctx context.Context, host string) (net.Conn, error) {
	id, namespace, _ := strings.Cut(host, ".")
	if validation.IsDNS1123Label(id) != nil || validation.IsDNS1123Label(namespace) != nil {
		return nil, errors.New("it names no catalog")
	}
	packed, err := readPacked(ctx, r.client, namespace, id)
	if err != nil {
		return nil, err
	}
	size := catalog.UnpackedSize(packed)
	if !r.room.TryAcquire(size) {
		return nil, fmt.Errorf("this cluster's catalogs take more than %d MiB together", 2*catalog.MaxUnpacked>>20)
	}
	context.AfterFunc(ctx, func() { r.room.Release(size) })
	served, err := catalog.Unpack(packed)
	if err != nil {
		return nil, err
	}
	socket := bufconn.Listen(256 << 10)
	go func() { _ = served.Serve(ctx, socket) }() // it ends with the connection
	r.log.Info("serving a catalog", "namespace", namespace, "content", id, "packages", len(served.Packages))
	return socket.DialContext(ctx)
}

// isSameUser asks the kernel who owns the other end of a loopback connection.
//
//nolint:staticcheck // The netlink way needs a kernel module that not every node has.
func isSameUser(conn net.Conn) bool {
	from := conn.RemoteAddr().(*net.TCPAddr)
	to := conn.LocalAddr().(*net.TCPAddr)
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	read := proc.NetTCP
	if from.IP.To4() == nil {
		read = proc.NetTCP6
	}
	sockets, _ := read()
	for _, s := range sockets {
		// A socket that has been closed has no inode, and is shown as root's.
		if s.Inode != 0 && s.LocalAddr.Equal(from.IP) && int(s.LocalPort) == from.Port && s.RemAddr.Equal(to.IP) &&
			int(s.RemPort) == to.Port {
			return int(s.UID) == os.Getuid()
		}
	}
	return false
}
