//go:build linux

package localnode

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hangar-project/hangar/internal/lib/splice"
)

const (
	dnsPort = 53
	// maxQueries bounds those that wait for an answer at once.
	maxQueries = 256
	maxPacket  = 4096
)

// A resolver passes the nodes' queries to the machine's name servers, which may be on its loopback.
type resolver struct {
	// file is read for each query, since a laptop changes networks.
	file string
	port int
}

// setting returns the values of the lines that begin with a keyword.
func (r resolver) setting(keyword string) (values []string) {
	text, _ := os.ReadFile(r.file) // with no file, the defaults hold
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == keyword {
			values = append(values, fields[1:]...)
		}
	}
	return values
}

func (r resolver) servers() (addresses []string) {
	hosts := r.setting("nameserver")
	if len(hosts) == 0 {
		hosts = []string{loopback().String()}
	}
	for _, host := range hosts {
		addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(r.port)))
	}
	return addresses
}

func (r resolver) dial(ctx context.Context, _ net.Conn) (net.Conn, error) {
	return dialFirst(ctx, r.servers())
}

// dialFirst returns a connection to the first address that takes one.
func dialFirst(ctx context.Context, addresses []string) (net.Conn, error) {
	failures := splice.ErrRefused
	for _, address := range addresses {
		conn, err := splice.Dial(ctx, address)
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func (r resolver) serve(ctx context.Context, socket net.PacketConn) {
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	var queries errgroup.Group
	queries.SetLimit(maxQueries)
	buffer := make([]byte, maxPacket)
	for {
		n, client, err := socket.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			continue
		}
		query := slices.Clone(buffer[:n])
		// A query that is dropped is asked again.
		queries.TryGo(func() error {
			for _, server := range r.servers() {
				if answer, err := exchange(ctx, server, query); err == nil {
					_, _ = socket.WriteTo(answer, client)
					break
				}
			}
			return nil
		})
	}
}

func exchange(ctx context.Context, server string, query []byte) ([]byte, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(2 * time.Second)); err != nil {
		return nil, err
	}
	if _, err := conn.Write(query); err != nil {
		return nil, err
	}
	answer := make([]byte, maxPacket)
	n, err := conn.Read(answer)
	return answer[:n], err
}
