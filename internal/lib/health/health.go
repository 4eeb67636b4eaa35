// Package health answers a runtime's probes for Hangar's own processes, and nothing else.
package health

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// The paths that Serve answers.
const (
	ReadyPath = "/readyz"
	LivePath  = "/livez"
)

// Serve listens at address until ctx ends. The process is ready when ready returns nil.
func Serve(ctx context.Context, address string, ready func(context.Context) error) error {
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+LivePath, func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET "+ReadyPath, func(w http.ResponseWriter, r *http.Request) {
		if ready(r.Context()) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(socket) }()
	return nil
}

// ServeStarting is Serve for a process that is ready from when it calls the function that this returns.
func ServeStarting(ctx context.Context, address string) (ready func(), err error) {
	var isReady atomic.Bool
	return func() { isReady.Store(true) }, Serve(ctx, address, func(context.Context) error {
		if !isReady.Load() {
			return errors.New("starting")
		}
		return nil
	})
}
