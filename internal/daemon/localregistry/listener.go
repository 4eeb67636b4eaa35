package localregistry

import (
	"net"
	"os"

	"github.com/vishvananda/netlink"
)

// OwnUserOnly keeps the machine's other users from a socket on loopback. Whoever can push an image can run code as the
// cluster's user. Root is let in, as which Docker's daemon pushes.
func OwnUserOnly(socket net.Listener) net.Listener { return ownUserOnly{socket} }

type ownUserOnly struct{ net.Listener }

func (l ownUserOnly) Accept() (net.Conn, error) {
	for {
		client, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		peer, err := netlink.SocketGet(client.RemoteAddr(), client.LocalAddr())
		// A socket that its process has closed has no inode, and counts as root's.
		if err == nil && peer.INode != 0 && (peer.UID == 0 || int(peer.UID) == os.Geteuid()) {
			return client, nil
		}
		_ = client.Close()
	}
}
