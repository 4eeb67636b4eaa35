package konnectivity

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	frontend "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/proto/client"

	"github.com/hangar-project/hangar/internal/lib/splice"
)

// routes serve the API server's calls to the few addresses that lie on the management side. It sends
// all of its calls into the cluster here, and those to its aggregated servers must work with no node.
type routes struct {
	frontend.ProxyServiceServer
	// to maps what the API server dials to where that is. Any other address is a node's to reach.
	to map[string]string
}

// Set takes DIALLED=ADDRESS.
func (r *routes) Set(text string) error {
	dialled, address, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("a route is DIALLED=ADDRESS")
	}
	if r.to == nil {
		r.to = map[string]string{}
	}
	r.to[dialled] = address
	return nil
}

func (r *routes) String() string { return fmt.Sprint(r.to) }

// Proxy serves one stream, which carries one connection.
func (r *routes) Proxy(stream frontend.ProxyService_ProxyServer) error {
	first, err := stream.Recv()
	if err != nil {
		return ignoreEnd(err)
	}
	request := first.GetDialRequest()
	address, ours := r.to[request.GetAddress()]
	if !ours {
		return r.ProxyServiceServer.Proxy(&replayed{stream, first})
	}
	answer := &frontend.DialResponse{Random: request.GetRandom(), ConnectID: onlyConnection}
	conn, dialErr := dialWithRetry(stream.Context(), address)
	if dialErr != nil {
		answer.Error = request.GetAddress() + " does not answer" // where it lies is not a tenant's to know
	} else {
		defer conn.Close()
	}
	response := &frontend.Packet_DialResponse{DialResponse: answer}
	if err := stream.Send(&frontend.Packet{
		Type: frontend.PacketType_DIAL_RSP, Payload: response,
	}); err != nil || dialErr != nil {
		return err
	}
	go carryIn(stream, conn)
	return carryOut(conn, stream)
}

const onlyConnection = 1

// dialWithRetry bridges a server's start. The API server gives its own check of it five seconds, and
// after each failure waits twice as long before it passes requests on again.
func dialWithRetry(ctx context.Context, address string) (conn net.Conn, err error) {
	const interval, timeout = 50 * time.Millisecond, 4500 * time.Millisecond
	err = wait.PollUntilContextTimeout(ctx, interval, timeout, true, func(ctx context.Context) (bool, error) {
		conn, _ = splice.Dial(ctx, address)
		return conn != nil, nil
	})
	return conn, err
}

// carryIn ends at the API server's request to close, or with the stream.
func carryIn(stream frontend.ProxyService_ProxyServer, conn net.Conn) {
	defer conn.Close()
	for {
		packet, err := stream.Recv()
		if err != nil || packet.GetType() != frontend.PacketType_DATA {
			return
		}
		if _, err := conn.Write(packet.GetData().GetData()); err != nil {
			return
		}
	}
}

func carryOut(conn net.Conn, stream frontend.ProxyService_ProxyServer) error {
	buffer := make([]byte, 32<<10)
	for {
		n, err := conn.Read(buffer)
		if n > 0 {
			data := &frontend.Data{ConnectID: onlyConnection, Data: bytes.Clone(buffer[:n])}
			packet := &frontend.Packet{Type: frontend.PacketType_DATA, Payload: &frontend.Packet_Data{Data: data}}
			if err := stream.Send(packet); err != nil {
				return err
			}
		}
		if err != nil {
			closed := &frontend.Packet_CloseResponse{CloseResponse: &frontend.CloseResponse{ConnectID: onlyConnection}}
			return stream.Send(&frontend.Packet{Type: frontend.PacketType_CLOSE_RSP, Payload: closed})
		}
	}
}

func ignoreEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// replayed gives a stream its first packet back.
type replayed struct {
	frontend.ProxyService_ProxyServer
	first *frontend.Packet
}

func (r *replayed) Recv() (*frontend.Packet, error) {
	if first := r.first; first != nil {
		r.first = nil
		return first, nil
	}
	return r.ProxyService_ProxyServer.Recv()
}
