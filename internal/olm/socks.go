package olm

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"time"

	"github.com/hangar-project/hangar/internal/lib/splice"
)

const socksVersion = 5

// acceptSOCKS reads a request to connect, as RFC 1928 has it, with no authentication.
func acceptSOCKS(conn net.Conn) (host string, port int32, err error) {
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	next := func(n byte) []byte {
		data := make([]byte, n)
		if err == nil {
			_, err = io.ReadFull(conn, data)
		}
		return data
	}
	const noAuthentication, connect, ipv4, hostName, ipv6 = 0, 1, 1, 3, 4
	if next(1)[0] != socksVersion || !bytes.Contains(next(next(1)[0]), []byte{noAuthentication}) {
		return "", 0, splice.ErrRefused
	}
	_, err = conn.Write([]byte{socksVersion, noAuthentication})
	switch request := next(4); {
	case request[1] == connect && request[3] == hostName:
		host = string(next(next(1)[0]))
	case request[1] == connect && request[3] == ipv4:
		host = net.IP(next(net.IPv4len)).String()
	case request[1] == connect && request[3] == ipv6:
		host = net.IP(next(net.IPv6len)).String()
	default:
		return "", 0, splice.ErrRefused
	}
	port = int32(binary.BigEndian.Uint16(next(2)))
	return host, port, err
}

func replySOCKS(conn net.Conn, connected bool) {
	const hostUnreachable = 4
	reply := []byte{socksVersion, 0, 0, 1, 0, 0, 0, 0, 0, 0}
	if !connected {
		reply[1] = hostUnreachable
	}
	_, _ = conn.Write(reply) // a caller that is gone is noticed at the next read
}
