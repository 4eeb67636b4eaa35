package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release/mirrorset"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	"github.com/hangar-project/hangar/internal/runtime/local"
)

const (
	defaultNamespace = "clusters"
	requestTimeout   = 30 * time.Second
)

// A target is the flags that say which management side, and which cluster on it, a command is about.
type target struct {
	kubeconfig, context string
	namespace, name     string
	// noun is what the name is of, if not a cluster.
	noun string
	// stderr, if not nil, is where the management side is named before it is changed.
	stderr func() io.Writer
}

func (t *target) addFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	t.namespace, t.stderr = defaultNamespace, cmd.ErrOrStderr
	flags.Var((*nonEmpty)(&t.kubeconfig), "kubeconfig", "the management side's kubeconfig (default: the embedded side if this home was ever up, else kubectl's)")
	flags.Var((*nonEmpty)(&t.context), "context", "the context in that kubeconfig")
	flags.VarP((*nonEmpty)(&t.namespace), "namespace", "n", "the cluster's namespace")
	flags.StringVar(&t.name, "name", "", "the cluster's name, in place of the argument")
}

// takeName takes the cluster's name from the first argument, unless --name gave it.
func (t *target) takeName(args []string, required bool) error {
	switch {
	case len(args) > 0 && t.name != "" && t.name != args[0]:
		return misuse("the %s is named twice, as %q and as --name %q", cmp.Or(t.noun, "cluster"), args[0], t.name)
	case len(args) > 0:
		t.name = args[0]
	}
	if t.name == "" && required {
		return misuse("name a %s, as the first argument or with --name", cmp.Or(t.noun, "cluster"))
	}
	return nil
}

func (t *target) key() client.ObjectKey {
	return client.ObjectKey{Namespace: t.namespace, Name: t.name}
}

// words names a cluster or a pool as a later command has to.
func words(object client.Object) string {
	if object.GetNamespace() == defaultNamespace {
		return object.GetName()
	}
	return object.GetName() + " -n " + object.GetNamespace()
}

// shortFormOf returns the name of the OpenShiftCluster that owns a cluster or a pool, or "".
func shortFormOf(object client.Object) string {
	if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind == "OpenShiftCluster" {
		return owner.Name
	}
	return ""
}

// completeNames offers the clusters' names for the first argument.
func (t *target) completeNames(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return t.complete(cmd, args, &v1beta1.HostedClusterList{})
}

func (t *target) complete(cmd *cobra.Command, args []string, list client.ObjectList) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
	defer cancel()
	if m, err := t.connect(ctx); len(args) == 0 && err == nil {
		for _, found := range owned.Requests(ctx, m, list, client.InNamespace(t.namespace)) {
			names = append(names, found.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// management is a connection to a management side.
type management struct {
	client.Client
	// watcher has no deadline.
	watcher client.WithWatch
	server  string
	config  *rest.Config
	// home is empty unless this is the embedded side.
	home home.Home
	// announce names the side, the first time that it is called. Each write calls it.
	announce func()
}

func (t *target) connect(ctx context.Context) (*management, error) {
	config, err := t.chooseSide(ctx)
	if err != nil {
		return nil, err
	}
	m := &management{server: config.Host, config: config}
	if own, h := embeddedConfig(); own != nil && own.Host == config.Host {
		m.home = h
	}
	m.announce = sync.OnceFunc(func() {
		switch {
		case t.stderr == nil:
		case m.home != "":
			announce(t.stderr(), "embedded, in "+string(m.home))
		default:
			announce(t.stderr(), describeContext(t.kubeconfig, t.context, m.server))
		}
	})
	bypassProxyIfLocal(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	var mirrorKinds []schema.GroupVersionKind
	for _, kind := range mirrorset.Kinds() {
		mirrorKinds = append(mirrorKinds, kind.GroupVersionKind)
	}
	options := kinds.ClientOptions(mirrorKinds...)
	if m.watcher, err = client.NewWithWatch(config, options); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return announcer{next, m.announce} })
	m.Client, err = client.New(config, options)
	return m, err
}

// capabilities are those of the management side's runtime. With no management side, they are the embedded one's.
func (m *management) capabilities() runtime.Capabilities {
	if m == nil || m.home != "" {
		return local.Capabilities()
	}
	return kube.Capabilities()
}

// embeddedConfig is nil if this machine's home has never been up.
func embeddedConfig() (*rest.Config, home.Home) {
	h, err := home.FromEnv()
	if err != nil {
		return nil, ""
	}
	config, _ := clientcmd.BuildConfigFromFlags("", h.Kubeconfig())
	return config, h
}

func kubectlConfig(path, context string) (*rest.Config, error) {
	return kubectlLoader(path, context).ClientConfig()
}

func kubectlLoader(path, context string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
}

func listens(ctx context.Context, server string) bool {
	dialer := net.Dialer{Timeout: time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", strings.TrimPrefix(server, "https://"))
	return err == nil && conn.Close() == nil
}

// resolver looks releases up as the management side would, with its mirrors.
func (m *management) resolver(ctx context.Context) (*pin.Resolver, error) {
	resolver, err := new(registryFlags).resolver()
	if err != nil {
		return nil, err
	}
	resolver.Runtime = m.capabilities()
	if m.home == "" {
		s, _ := install.ReadSettings(ctx, m) // where they cannot be read, this machine's own stand in
		resolver.Registry, resolver.Allowed = resolver.Registry.With(s.Registry.All()), s.AllowedReleases
		resolver.AllowedEgress = s.AllowedEgress
	} else {
		s, err := embedded.ReadSettings(m.home)
		if err != nil {
			return nil, err
		}
		resolver.AllowedEgress = s.Policy.Egress()
	}
	mirrors, err := mirrorset.FromCluster(ctx, m)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, m.explain(err)
	}
	resolver.Registry.Mirrors = append(resolver.Registry.Mirrors, mirrors...)
	return resolver, nil
}

// canCheck reports whether this user may know the management side's mirrors and credentials. Without
// them a command would look for a release in other places than the operator does.
func (m *management) canCheck(ctx context.Context) bool {
	if m.home != "" {
		return true
	}
	_, err := install.ReadSettings(ctx, m)
	return err == nil
}

// request asks for a cluster's release with its credentials and mirrors.
func (m *management) request(ctx context.Context, hc *v1beta1.HostedCluster) (*pin.Resolver, pin.Request, error) {
	resolver, err := m.resolver(ctx)
	if err != nil {
		return nil, pin.Request{}, err
	}
	inputs, _, err := references.ReadInputs(ctx, hc, references.LookupIn(m, hc.Namespace))
	return resolver, resolve.NewRequest(hc, inputs), m.explain(err)
}

// explain says what to do about a management side that is not there, or is not one.
func (m *management) explain(err error) error {
	// The embedded management API cannot itself tell of a full disk, which it has its own data on.
	if full := m.diskFull(); err != nil && full != nil {
		return fmt.Errorf("%w\nthe management API fails meanwhile: %w", full, err)
	} else if request, ok := errors.AsType[*url.Error](err); ok && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("cannot reach the management side at %s: %w\n  run `hangar up`, or check --kubeconfig", m.server, request.Err)
	} else if apierrors.IsNotFound(err) && !isAbsent(err) {
		return fmt.Errorf("%s does not serve HostedClusters, so it is not a management side\n  run `hangar up` or `hangar install`, or check --kubeconfig", m.server)
	} else if lacksRights(err) {
		return fmt.Errorf("%w\n  name your team's namespace with -n, or have the ClusterRole %s bound to you there", err, install.TeamRole)
	}
	return err
}

// lacksRights tells RBAC's refusal from a quota's or a policy's, which have the same status.
func lacksRights(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `" cannot `)
}

func (m *management) diskFull() error {
	if m.home == "" {
		return nil
	}
	return statefile.CheckRoom(string(m.home))
}

// isAbsent tells an object that is not there from a kind that is not served.
func isAbsent(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != ""
}

var errNoCluster = errors.New("there is no cluster")

// cluster connects and fetches the cluster that the arguments name.
func (t *target) cluster(ctx context.Context, args []string) (*management, *v1beta1.HostedCluster, error) {
	if err := t.takeName(args, true); err != nil {
		return nil, nil, err
	}
	m, err := t.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	hc := &v1beta1.HostedCluster{}
	if err = m.Get(ctx, t.key(), hc); isAbsent(err) {
		return nil, nil, fmt.Errorf("%w %s in the namespace %s\n  `hangar get clusters -A` lists them all", errNoCluster, t.name, t.namespace)
	}
	return m, hc, m.explain(err)
}
