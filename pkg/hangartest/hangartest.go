// Package hangartest gives each Go test a real Kubernetes cluster of its own, with garbage collection, namespace deletion
// and the other built-in controllers.
//
//	cluster := hangartest.New(t, hangartest.CRDs("../config/crd/bases"))
//	client, err := kubernetes.NewForConfig(cluster.Config)
//
// It runs the hangar binary that $HANGARTEST_BINARY names, or else the one on the PATH, which takes Linux. The clusters
// are in the home $HANGARTEST_HOME, by default hangartest in the user's cache directory. Any number of tests and
// packages can use it at once. A cluster is deleted when its test ends, also if the test's process is killed.
package hangartest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// A Cluster is usable: a new namespace gets its default ServiceAccount, and the CRDs that were asked for are served.
type Cluster struct {
	// Name is that of its HostedCluster, for CloneOf and for hangar's commands.
	Name string
	// Config is an administrator's, and Kubeconfig is the path of a file with the same.
	Config     *rest.Config
	Kubeconfig string
	// Webhooks is zero without the option of that name.
	Webhooks WebhookServer

	stop func() error
}

// An Option changes the cluster that New or Start makes.
type Option func(*options)

type options struct {
	version, source string
	nodes           int
	crds, webhooks  []string
	disabled        []string
	serves          bool
}

// Version picks the Kubernetes, as a version such as 1.34.3, a minor such as 1.34, or latest.
func Version(version string) Option { return func(o *options) { o.version = version } }

// CRDs installs the CustomResourceDefinitions in some files or directories. Other kinds there are left out.
func CRDs(paths ...string) Option { return func(o *options) { o.crds = append(o.crds, paths...) } }

// Webhooks installs the mutating and validating webhook configurations in some files or directories. Their webhooks, and
// the conversion webhooks of the CRDs, are pointed at Cluster.Webhooks, where the test has to serve them.
func Webhooks(paths ...string) Option {
	return func(o *options) { o.webhooks, o.serves = append(o.webhooks, paths...), true }
}

// Nodes gives the cluster local nodes, which run pods. `hangar doctor` says what a machine lacks for them.
func Nodes(count int) Option { return func(o *options) { o.nodes = count } }

// WithoutControllers turns off controllers of kube-controller-manager, such as job or deployment, for a test that
// writes their objects' status itself.
func WithoutControllers(names ...string) Option {
	return func(o *options) { o.disabled = append(o.disabled, names...) }
}

// CloneOf starts the cluster with a copy of the objects of another in the same home, and with that one's version.
func CloneOf(name string) Option { return func(o *options) { o.source = name } }

// startTimeout leaves time for a first download, and for a queue of clusters on a small machine.
const startTimeout = 9 * time.Minute

// New returns a cluster that lasts as long as the test, or fails the test.
func New(t testing.TB, with ...Option) *Cluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	cluster, err := Start(ctx, with...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

// Start is New for a TestMain or a Ginkgo suite. The context limits only the start.
func Start(ctx context.Context, with ...Option) (*Cluster, error) {
	var o options
	for _, option := range with {
		option(&o)
	}
	cluster, err := o.start(ctx)
	if err != nil {
		return nil, fmt.Errorf("hangartest: %w", err)
	}
	return cluster, nil
}

// Stop has the cluster deleted. It can be called more than once.
func (c *Cluster) Stop() error {
	if c.Webhooks.CertDir != "" {
		_ = os.RemoveAll(c.Webhooks.CertDir)
	}
	return c.stop()
}

func (o options) start(ctx context.Context) (*Cluster, error) {
	if o.source != "" && (o.version != "" || o.nodes != 0) {
		return nil, errors.New("a clone has its source's version, and no nodes; leave out Version and Nodes")
	}
	wanted, err := readManifests(o.crds, o.webhooks)
	if err != nil {
		return nil, err
	}
	cluster, err := o.run(ctx)
	if err != nil {
		return nil, err
	}
	if cluster.Config, err = clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig); err == nil {
		cluster.Config.QPS, cluster.Config.Burst = 1000, 2000
		err = wanted.install(ctx, cluster, o.serves)
	}
	if err != nil {
		return nil, errors.Join(err, cluster.Stop())
	}
	return cluster, nil
}

func (o options) command() (*exec.Cmd, error) {
	binary, err := exec.LookPath(cmp.Or(os.Getenv("HANGARTEST_BINARY"), "hangar"))
	if err != nil {
		return nil, fmt.Errorf("%w\n  put hangar on the PATH, or name it in HANGARTEST_BINARY", err)
	}
	home := os.Getenv("HANGARTEST_HOME")
	if home == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("%w\n  name a directory in HANGARTEST_HOME", err)
		}
		home = filepath.Join(cache, "hangartest")
	}
	args := []string{"internal", "test-cluster", "--clone=" + o.source, fmt.Sprint("--loopback-webhooks=", o.serves)}
	if o.version != "" {
		args = append(args, "--kubernetes-version="+o.version)
	}
	if o.nodes != 0 {
		args = append(args, fmt.Sprint("--nodes=", o.nodes))
	}
	for _, name := range o.disabled {
		args = append(args, "--without-controller="+name)
	}
	cmd := exec.CommandContext(context.Background(), binary, args...)
	cmd.Env = append(os.Environ(), "HANGAR_HOME="+home)
	return cmd, nil
}

// run starts the process that holds a cluster until its standard input is closed, as the kernel does if this one dies.
func (o options) run(ctx context.Context) (*Cluster, error) {
	cmd, err := o.command()
	if err != nil {
		return nil, err
	}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := cmp.Or(inErr, outErr, errErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var said bytes.Buffer
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(&said, stderr)
		close(ended)
	}()
	cluster := &Cluster{stop: sync.OnceValue(func() error {
		_ = stdin.Close()
		<-ended
		go func() { _ = cmd.Wait() }() // it may stay to stop Hangar
		// A line of progress can quote a kubelet's error, but does not begin with one.
		if _, failure, failed := strings.Cut("\n"+said.String(), "\nerror: "); failed {
			return errors.New(strings.TrimSpace(failure))
		}
		return nil
	})}
	defer context.AfterFunc(ctx, func() { _ = stdin.Close() })()
	lines := bufio.NewScanner(stdout)
	for _, field := range []*string{&cluster.Name, &cluster.Kubeconfig} {
		if !lines.Scan() {
			return nil, errors.Join(ctx.Err(), cmp.Or(cluster.stop(), errors.New("hangar ended without a cluster")))
		}
		*field = lines.Text()
	}
	return cluster, nil
}
