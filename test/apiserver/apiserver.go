// Package apiserver gives tests a real kube-apiserver, with a real etcd in the test's own process and no controller.
package apiserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
)

// A Server is a running API server.
type Server struct {
	// Config is an administrator's.
	Config *rest.Config

	dir     string
	etcd    *embed.Etcd
	store   *clientv3.Client
	kill    context.CancelFunc
	exited  chan struct{}
	initial int64
}

// Start runs a kube-apiserver binary that serves these CRDs, and returns once it is ready. The caller calls Stop.
func Start(ctx context.Context, binary string, definitions ...*apiextensionsv1.CustomResourceDefinition) (*Server, error) {
	dir, err := os.MkdirTemp("", "hangar-api-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir}
	for _, step := range []func() error{
		s.startEtcd,
		func() error { return s.storeDefinitions(ctx, definitions) },
		func() error { return s.startAPIServer(ctx, binary) },
		func() error { return s.awaitReady(ctx) },
		func() error { return s.Checkpoint(ctx) },
	} {
		if err := step(); err != nil {
			s.Stop()
			return nil, err
		}
	}
	return s, nil
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

// startEtcd listens on sockets in the private directory, since this etcd asks for no credential.
func (s *Server) startEtcd() error {
	config := embed.NewConfig()
	config.Dir = s.path("etcd")
	config.UnsafeNoFsync = true
	config.EnableGRPCGateway = false
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.ListenClientUrls = []url.URL{{Scheme: "unix", Path: s.path("etcd.sock")}}
	config.ListenPeerUrls = []url.URL{{Scheme: "unix", Path: s.path("peer.sock")}}
	config.TickMs, config.ElectionMs = 50, 250
	var err error
	s.etcd, err = embed.StartEtcd(config)
	if err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
	case <-s.etcd.Server.StopNotify():
		return errors.New("etcd stopped while starting")
	}
	s.store = v3client.New(s.etcd.Server)
	return nil
}

func (s *Server) startAPIServer(ctx context.Context, binary string) error {
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	if err := s.writeCredentials(port); err != nil {
		return err
	}
	log, err := os.Create(s.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	ctx, s.kill = context.WithCancel(context.WithoutCancel(ctx))
	cmd := exec.CommandContext(ctx, binary,
		"--etcd-servers=unix://"+s.path("etcd.sock"),
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port="+port,
		"--tls-cert-file=serving.crt",
		"--tls-private-key-file=serving.key",
		"--token-auth-file=tokens.csv",
		"--authorization-mode=RBAC",
		"--allow-privileged",
		"--service-account-issuer=https://issuer.invalid",
		"--service-account-key-file=signing.key",
		"--service-account-signing-key-file=signing.key",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--endpoint-reconciler-type=none",
		"--enable-priority-and-fairness=false",
		// No controller makes the ServiceAccounts that this plugin waits for.
		"--disable-admission-plugins=ServiceAccount",
		// Every read is then current, and the start takes less.
		"--watch-cache=false",
	)
	cmd.Dir, cmd.Stderr = s.dir, log
	// Several test binaries run at once, and threads that look for work would take a tenth of their time.
	cmd.Env = []string{"GOGC=400", "GOMAXPROCS=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	started := make(chan error)
	s.exited = make(chan struct{})
	go func() {
		defer close(s.exited)
		// The kernel sends that signal when the thread that started the process ends.
		runtime.LockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait() // it is killed, or awaitReady shows its log
	}()
	return <-started
}

func freePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func (s *Server) writeCredentials(port string) error {
	keys, err := pki.New("test", time.Now())
	if err != nil {
		return err
	}
	request := pki.Request{Identity: "server", Authority: pki.ServingCA, Hosts: []string{"127.0.0.1"}}
	if _, err := keys.Issue([]pki.Request{request}, time.Now(), 24*time.Hour); err != nil {
		return err
	}
	serving := keys.Certificates[request.Identity]
	s.Config = &rest.Config{
		Host:            "https://127.0.0.1:" + port,
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: keys.Trust(pki.ServingCA)},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	return errors.Join(
		os.WriteFile(s.path("serving.crt"), serving.Cert, 0o600),
		os.WriteFile(s.path("serving.key"), serving.Key, 0o600),
		os.WriteFile(s.path("signing.key"), keys.SigningKey, 0o600),
		os.WriteFile(s.path("tokens.csv"), []byte(s.Config.BearerToken+",admin,admin,system:masters\n"), 0o600),
	)
}

func (s *Server) awaitReady(ctx context.Context) error {
	api, err := discovery.NewDiscoveryClientForConfig(s.Config)
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		select {
		case <-s.exited:
			return false, errors.New("it exited")
		default:
		}
		for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
			if api.RESTClient().Get().AbsPath(path).Do(ctx).Error() != nil {
				return false, nil //nolint:nilerr // not yet
			}
		}
		return true, nil
	})
	if err != nil {
		log, _ := os.ReadFile(s.path("log"))
		return fmt.Errorf("starting kube-apiserver: %w\n%s", err, log[max(0, len(log)-3000):])
	}
	return nil
}

// Stop ends both servers and deletes their files.
func (s *Server) Stop() {
	if s.exited != nil {
		s.kill()
		<-s.exited
	}
	if s.etcd != nil {
		s.etcd.Close()
	}
	_ = os.RemoveAll(s.dir)
}
