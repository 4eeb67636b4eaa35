//go:build linux

package localnode

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/lib/splice"
)

// dialOut makes, as the user, the connection that a node or a pod has asked for.
func (h *host) dialOut(ctx context.Context, client net.Conn) (net.Conn, error) {
	to, err := originalDestination(client.(*net.TCPConn))
	if err == nil {
		to, err = h.route(to)
	}
	var server net.Conn
	if err == nil {
		server, err = splice.Dial(ctx, to.String())
	}
	if err != nil {
		// The client has been accepted already, and a reset is the nearest thing to a refusal.
		_ = client.(*net.TCPConn).SetLinger(0)
	}
	return server, err
}

// route says where a connection to an address goes, or refuses it.
func (c Cluster) route(to netip.AddrPort) (netip.AddrPort, error) {
	if to.Addr() != hostAddress() {
		if !to.Addr().IsGlobalUnicast() || Subnet().Contains(to.Addr()) {
			return to, splice.ErrRefused // such as loopback, and the link-local address of a cloud's metadata
		}
		return to, nil
	}
	plane, err := c.controlPlane()
	if err != nil {
		return to, err
	}
	if i := slices.IndexFunc(plane.addresses, func(a netip.AddrPort) bool { return a.Port() == to.Port() }); i >= 0 {
		if plane.asleep {
			return to, splice.ErrRefused // a kubelet that has yet to stop would wake it
		}
		return plane.addresses[i], nil
	}
	nodes, err := c.AllNodes()
	for _, node := range nodes {
		if slices.Contains(node.Spec.HostPorts, int32(to.Port())) {
			return netip.AddrPortFrom(loopback(), to.Port()), nil
		}
	}
	return to, errors.Join(splice.ErrRefused, err)
}

// A controlPlane is what the gateway publishes of the cluster's.
type controlPlane struct {
	addresses []netip.AddrPort
	asleep    bool
}

func (c Cluster) controlPlane() (plane controlPlane, _ error) {
	routes, err := gateway.Table(c.Home).Get(c.ID)
	if routes == nil {
		return plane, err
	}
	for _, route := range *routes {
		address := route.Listen
		if address.Addr().IsUnspecified() {
			address = netip.AddrPortFrom(loopback(), address.Port())
		}
		plane.addresses = append(plane.addresses, address)
		plane.asleep = plane.asleep || route.Hold != ""
	}
	slices.SortFunc(plane.addresses, netip.AddrPort.Compare)
	return plane, nil
}

// originalDestination is where a connection went before the router redirected it.
func originalDestination(conn *net.TCPConn) (to netip.AddrPort, _ error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return to, err
	}
	// The answer is a sockaddr_in, for which the package has no call. This one's result has the room.
	var answer *unix.IPv6Mreq
	var askErr error
	err = raw.Control(func(descriptor uintptr) {
		answer, askErr = unix.GetsockoptIPv6Mreq(int(descriptor), unix.SOL_IP, unix.SO_ORIGINAL_DST)
	})
	if err := errors.Join(err, askErr); err != nil {
		return to, err
	}
	sockaddr := answer.Multiaddr
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(sockaddr[4:8])), binary.BigEndian.Uint16(sockaddr[2:4])), nil
}
