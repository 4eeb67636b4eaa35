package konnectivity

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// An agentListener is that of the agents' server. Where a router picks clusters by TLS server name,
// pods cannot get through it, since they dial an address and send none. So their node wraps each
// connection in TLS of its own, with the name, and says by ALPN whom it is for.
type agentListener struct {
	net.Listener
	tls *tls.Config
	// api is the API server in this pod.
	api    string
	agents chan net.Conn
	closed chan struct{}
}

func listenForAgents(
	ctx context.Context, socket net.Listener, certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error), api string,
) *agentListener {
	l := &agentListener{
		Listener: socket,
		api:      api,
		agents:   make(chan net.Conn),
		closed:   make(chan struct{}),
		tls: &tls.Config{
			MinVersion:     tls.VersionTLS13,
			GetCertificate: certificate,
			NextProtos:     []string{"h2", ignition.CarriesAPI, ignition.CarriesTunnel},
		},
	}
	go func() {
		defer close(l.closed)
		for {
			conn, err := socket.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(100 * time.Millisecond) // out of descriptors: let some close
			default:
				go l.admit(ctx, conn, true)
			}
		}
	}()
	return l
}

func (l *agentListener) admit(ctx context.Context, raw net.Conn, outermost bool) {
	limited, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn := tls.Server(raw, l.tls)
	err := conn.HandshakeContext(limited)
	switch carries := conn.ConnectionState().NegotiatedProtocol; {
	case err == nil && carries == "h2":
		select {
		case l.agents <- conn:
			return
		case <-l.closed:
		}
	case err != nil || !outermost:
	case carries == ignition.CarriesTunnel:
		l.admit(ctx, conn, false)
		return
	case carries == ignition.CarriesAPI:
		if backend, err := splice.Dial(ctx, l.api); err == nil {
			splice.Join(ctx, conn, backend)
		}
	}
	_ = conn.Close()
}

// Accept returns an agent's connection, with TLS done.
func (l *agentListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.agents:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}
