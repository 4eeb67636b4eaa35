package egress

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

// Config is what a plan tells the server.
type Config struct {
	Policy Policy `json:"policy"`
	// ManagementFile lists the management side's ranges, which change while the server runs.
	ManagementFile string `json:"managementFile"`
	// Socket is the proxy's for the API server, and ProxyAddress, if set, for the other servers of the control plane.
	Socket       string `json:"socket"`
	ProxyAddress string `json:"proxyAddress,omitempty"`
	// Issuers are relayed at IssuersAddress, over TLS.
	Issuers        []Issuer `json:"issuers,omitempty"`
	IssuersAddress string   `json:"issuersAddress,omitempty"`
}

func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(data, &value)
	return value, err
}

// Start listens as the Config in a file says, and has group serve until ctx ends.
func Start(ctx context.Context, group *errgroup.Group, path string, serving *tls.Config, log *slog.Logger) error {
	config, err := readJSON[Config](path)
	if err != nil {
		return err
	}
	serve := func(network, address string, serving *tls.Config, handler http.Handler) error {
		if address == "" {
			return nil
		}
		socket, err := new(net.ListenConfig).Listen(ctx, network, address)
		if err != nil {
			return err
		}
		if serving != nil {
			socket = tls.NewListener(socket, serving)
		}
		server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
		context.AfterFunc(ctx, func() { _ = server.Close() })
		group.Go(func() error {
			if err := server.Serve(socket); ctx.Err() == nil {
				return err
			}
			return nil
		})
		return nil
	}
	management := func() ([]netip.Prefix, error) { return readJSON[[]netip.Prefix](config.ManagementFile) }
	proxy := Proxy{Policy: config.Policy, Management: management, Log: log}
	_ = os.Remove(config.Socket) // a killed server leaves it behind
	if err := serve("unix", config.Socket, nil, proxy); err != nil {
		return err
	}
	if err := serve("tcp", config.ProxyAddress, nil, proxy); err != nil {
		return err
	}
	return serve("tcp", config.IssuersAddress, serving, RelayIssuers(config.Issuers, log))
}
