package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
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
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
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

// resolver looks releases up as the management side would, with its mirrors.
func (m *management) resolver(ctx context.Context) (*pin.Resolver, error) {
	resolver, err := new(registryFlags).resolver()
	if err != nil {
		return nil, err
	}
	resolver.Runtime = m.capabilities()
	if m.home == "" {
		s, _ := install.ReadSettings(ctx, m) // where they cannot be read, this machine's own stand in
		resolver.Registry = resolver.Registry.With(s.Registry.All())
		resolver.Allowed = s.AllowedReleases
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
	}
	if request, ok := errors.AsType[*url.Error](err); ok && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("cannot reach the management side at %s: %w\n  run `hangar up`, or check --kubeconfig",
			m.server, request.Err)
	}
	if apierrors.IsNotFound(err) && !isAbsent(err) {
		return fmt.Errorf("%s does not serve HostedClusters, so it is not a management side\n"+
			"  run `hangar up` or `hangar install`, or check --kubeconfig", m.server)
	}
	if lacksRights(err) {
		return fmt.Errorf("%w\n  name your team's namespace with -n, or have the ClusterRole %s bound to you there",
			err, install.TeamRole)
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
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != ""
}
