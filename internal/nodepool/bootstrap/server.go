package bootstrap

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release/pin"
)

// Server is the ignition server. It keeps nothing that matters: every answer comes from the
// management API and the guest's, so any replica honours any live token.
type Server struct {
	Address  string
	Client   client.Client
	Resolver *pin.Resolver
	Supplies *Supplies
	// FindPlane returns nil for a control plane that cannot take workers.
	FindPlane func(ctx context.Context, id string) (*Plane, error)
	Log       logr.Logger
	// Ready is called once it listens, which is when the caches are filled.
	Ready func()

	// rendered is keyed by pool and hash.
	rendered *lru.Cache
}

// NeedLeaderElection has a manager run the server on every replica.
func (*Server) NeedLeaderElection() bool { return false }

type relayedKey struct{}

type relayListener struct{ net.Listener }

func (l relayListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &ignition.Relayed{Conn: conn}, err
}

// Start serves until ctx ends.
func (s *Server) Start(ctx context.Context) error {
	const cachedPayloads = 64
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Address)
	if err != nil {
		return err
	}
	s.rendered = lru.New(cachedPayloads)
	server := &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		WriteTimeout:      30 * time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // a failed handshake is the client's to report
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, relayedKey{}, conn.(*tls.Conn).NetConn())
		},
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	s.Ready()
	err = server.Serve(tls.NewListener(relayListener{socket}, &tls.Config{GetConfigForClient: s.tlsOfPlane}))
	if ctx.Err() != nil {
		return nil //nolint:nilerr // it was told to stop
	}
	return err
}

func (s *Server) planeOf(ctx context.Context) (*Plane, error) {
	plane, err := s.FindPlane(ctx, ctx.Value(relayedKey{}).(*ignition.Relayed).ID)
	if err == nil && plane == nil {
		return nil, errors.New("the control plane is not ready")
	}
	return plane, err
}

func (s *Server) tlsOfPlane(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	plane, err := s.planeOf(hello.Context())
	if err != nil {
		return nil, err
	}
	pair := plane.Cluster.PKI.Certificates[pki.IgnitionServing]
	nodes := x509.NewCertPool()
	nodes.AppendCertsFromPEM(plane.Cluster.PKI.Trust(pki.ClientRequestCA))
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	// A session of one cluster must not be resumed in another.
	return &tls.Config{
		Certificates:           []tls.Certificate{certificate},
		ClientCAs:              nodes,
		ClientAuth:             tls.VerifyClientCertIfGiven,
		MinVersion:             tls.VersionTLS12,
		SessionTicketsDisabled: true,
	}, err
}

// An httpError is an answer other than success.
type httpError struct {
	code int
	text string
	// retryable says that asking again will help.
	retryable bool
}

func (r *httpError) Error() string { return r.text }

// notYet has HyperShift's status for it, on which Ignition tries again.
func notYet(text string) error {
	return &httpError{http.StatusNetworkAuthenticationRequired, text, true}
}

var payloadPath = regexp.MustCompile(`^` + ignition.PayloadPath + `[^/ ]*$`)

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var answer func(*request, http.ResponseWriter, *http.Request) error
	switch {
	case r.URL.Path == "/healthz":
		return
	case payloadPath.MatchString(r.URL.Path):
		answer = (*request).payload
	case strings.HasPrefix(r.URL.Path, ignition.ProgramsPath):
		answer = (*request).program
	case r.URL.Path == ignition.NodePath && r.Method == http.MethodDelete:
		answer = (*request).leave
	default:
		http.NotFound(w, r)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), 20*time.Second)
	defer cancel()
	v, err := s.authenticate(r.WithContext(ctx))
	if err == nil {
		err = answer(v, w, r.WithContext(ctx))
	}
	if err == nil {
		return
	}
	status, known := errors.AsType[*httpError](err)
	if !known {
		// The cause may name the management side's own addresses, which are not a machine's to know.
		s.Log.Error(err, "cannot answer a machine", "path", r.URL.Path)
		status = &httpError{http.StatusNetworkAuthenticationRequired, "the cluster's API server is not ready", true}
	}
	if status.retryable {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, status.text, status.code)
}
