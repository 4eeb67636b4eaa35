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

// A door is the listener of the agents' server. Where a router picks clusters by TLS server name,
// pods cannot get through it, since they dial an address and send none. So their node wraps each
// connection in TLS of its own, with the name, and says by ALPN whom it is for.
type door struct {
	net.Listener
	tls *tls.Config
	// api is the API server in this pod.
	api    string
	agents chan net.Conn
	closed chan struct{}
}

func openDoor(ctx context.Context, socket net.Listener, certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error), api string) *door {
	d := &door{Listener: socket, api: api, agents: make(chan net.Conn), closed: make(chan struct{}),
		tls: &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: certificate, NextProtos: []string{"h2", ignition.CarriesAPI, ignition.CarriesTunnel}},
	}
	go func() {
		defer close(d.closed)
		for {
			if conn, err := socket.Accept(); errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(100 * time.Millisecond) // out of descriptors: let some close
			} else {
				go d.admit(ctx, conn, true)
			}
		}
	}()
	return d
}

func (d *door) admit(ctx context.Context, raw net.Conn, outermost bool) {
	greeting, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn := tls.Server(raw, d.tls)
	err := conn.HandshakeContext(greeting)
	switch carries := conn.ConnectionState().NegotiatedProtocol; {
	case err == nil && carries == "h2":
		select {
		case d.agents <- conn:
			return
		case <-d.closed:
		}
	case err != nil || !outermost:
	case carries == ignition.CarriesTunnel:
		d.admit(ctx, conn, false)
		return
	case carries == ignition.CarriesAPI:
		if backend, err := splice.Dial(ctx, d.api); err == nil {
			splice.Join(ctx, conn, backend)
		}
	}
	_ = conn.Close()
}

// Accept returns an agent's connection, with TLS done.
func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.agents:
		return conn, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}
