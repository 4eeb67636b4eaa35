package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/olm"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// An operatorTarget is the flags that say where an operator is, or is to be.
type operatorTarget struct {
	kubeconfig, context string
	cluster, namespace  string
	timeout             time.Duration
	stderr              func() io.Writer
}

func (t *operatorTarget) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	t.stderr = cmd.ErrOrStderr
	flags.Var((*nonEmpty)(&t.cluster), "cluster", "the hosted cluster, as `[NAMESPACE/]NAME`")
	flags.Var((*nonEmpty)(&t.kubeconfig), "kubeconfig", "any cluster with OLM; with --cluster, the management side")
	flags.Var((*nonEmpty)(&t.context), "context", "the context in that kubeconfig")
	flags.StringVarP(&t.namespace, "namespace", "n", "", "the operator's namespace (default: the kubeconfig's, else default)")
	flags.DurationVar(&t.timeout, "timeout", 2*time.Minute, "the longest time to wait (0 means no limit)")
	_ = cmd.RegisterFlagCompletionFunc("cluster",
		func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return (&target{
				kubeconfig: t.kubeconfig, context: t.context, namespace: defaultNamespace,
			}).completeNames(cmd, nil, typed)
		})
}

// An operatorSite is a connection to where an operator is.
type operatorSite struct {
	olm.Cluster
	// registry is how a hosted cluster pulls its images.
	registry registry.Options
	// noOLM is the fix for a cluster that turns out to have none.
	noOLM string
}

// run does some work in the cluster, in the time that it is given.
func (t *operatorTarget) run(cmd *cobra.Command, work func(context.Context, *operatorSite, *progress) error) error {
	ctx := cmd.Context()
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	if t.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.timeout)
		defer cancel()
	}
	site := &operatorSite{Cluster: olm.Cluster{Namespace: t.namespace, Progress: p.step}}
	connect := t.hosted
	if t.cluster == "" {
		connect = t.other
	}
	config, err := connect(ctx, site)
	if err != nil {
		return err
	}
	site.Namespace = cmp.Or(site.Namespace, metav1.NamespaceDefault)
	if validation.IsDNS1123Label(site.Namespace) != nil {
		return misuse("--namespace: %q is not the name of a namespace", site.Namespace)
	}
	if site.Client, err = olm.Connect(config); err != nil {
		return err
	}
	if err = work(ctx, site, p); errors.Is(err, olm.ErrNoOLM) {
		return fmt.Errorf("%w\n  %s", err, site.noOLM)
	}
	return err
}

func (t *operatorTarget) other(_ context.Context, site *operatorSite) (*rest.Config, error) {
	if t.kubeconfig == "" && t.context == "" {
		return nil, misuse("name a hosted cluster with --cluster, or any other with --kubeconfig or --context")
	}
	loader := kubectlLoader(t.kubeconfig, t.context)
	if own, _, err := loader.Namespace(); err == nil {
		site.Namespace = cmp.Or(site.Namespace, own)
	}
	site.noOLM = "install OLM there first"
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, err
	}
	bypassProxyIfLocal(config)
	return config, nil
}

func (t *operatorTarget) hosted(ctx context.Context, site *operatorSite) (*rest.Config, error) {
	at := &target{kubeconfig: t.kubeconfig, context: t.context, namespace: defaultNamespace, name: t.cluster, stderr: t.stderr}
	if namespace, name, ok := strings.Cut(t.cluster, "/"); ok {
		at.namespace, at.name = namespace, name
	}
	m, hc, err := at.cluster(ctx, nil)
	if err != nil {
		return nil, err
	}
	m.announce()
	site.Relayed = hc.Status.Hangar.HostsOLM && hc.Spec.OLMCatalogPlacement != v1beta1.GuestCatalogs
	site.noOLM = fmt.Sprintf("give the cluster a release with the component %s, and leave the capability %s on",
		v1beta1.OLM, release.OLMCapability)
	if m.home == "" {
		settings, _ := install.ReadSettings(ctx, m) // without the right to read them, --server-image has to say
		site.ServerImage = settings.Image
	}
	_, request, err := m.request(ctx, hc)
	if err != nil {
		return nil, err
	}
	site.registry = registry.Options{Mirrors: request.Mirrors, TrustBundle: request.TrustBundle}
	site.registry.Credentials, _ = registry.ParseCredentials(request.PullSecret) // a cluster may have none
	config, err := m.guestConfig(ctx, hc)
	if err == nil && hc.Status.Hangar.HostsOLM && guest.AwaitOLM(ctx, config) != nil {
		err = fmt.Errorf("cluster %s does not serve OLM's APIs yet\n  `hangar status %s` says why", hc.Name, nameArgs(hc))
	}
	return config, err
}

// secret reads one key of a Secret in the operator's namespace.
func (s *operatorSite) secret(ctx context.Context, flag, name, key string, use func([]byte) error) error {
	if name == "" {
		return nil
	}
	var secret corev1.Secret
	err := s.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, &secret)
	if err == nil && secret.Data[key] == nil {
		err = fmt.Errorf("the Secret %s has no key %s", name, key)
	} else if err == nil {
		err = use(secret.Data[key])
	}
	if err != nil {
		return fmt.Errorf("%s: %w\n  name a Secret in %s with the key %s", flag, err, s.Namespace, key)
	}
	return nil
}
