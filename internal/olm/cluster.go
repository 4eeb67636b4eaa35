// Package olm installs, upgrades and removes operators through a cluster's OLM, and serves it their catalogs.
package olm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-logr/logr"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Cluster is one namespace of a cluster that has OLM.
type Cluster struct {
	client.Client
	Namespace string
	// Relayed says that the cluster's OLM has a Relay beside it, which then serves the catalogs.
	// Otherwise a Deployment of ServerImage does.
	Relayed     bool
	ServerImage string
	// Progress is told what is being done. A message that begins with "warning: " is one.
	Progress func(string)
}

// ErrNoOLM is for a cluster that lacks OLM's APIs.
var ErrNoOLM = errors.New("the cluster has no OLM: it does not serve operators.coreos.com")

// Connect returns a client that knows OLM's kinds.
func Connect(config *rest.Config) (client.Client, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, discoveryv1.AddToScheme,
		apiextensionsv1.AddToScheme, operatorsv1alpha1.AddToScheme, operatorsv1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.Timeout = 30 * time.Second
	config.WarningHandler = rest.NoWarnings{}
	return client.New(config, client.Options{Scheme: scheme, FieldOwner: "hangar", Log: logr.Discard()})
}

// The labels of all that Hangar makes for an operator. Nothing without the first is taken for Hangar's own.
const (
	managedBy    = "app.kubernetes.io/managed-by"
	packageLabel = "hangar.dev/package"
	// contentLabel is on what holds or serves one content of a catalog.
	contentLabel = "hangar.dev/catalog"
)

func isOurs(object client.Object) bool { return object.GetLabels()[managedBy] == "hangar" }

func labelsOf(pkg string) client.MatchingLabels {
	return client.MatchingLabels{managedBy: "hangar", packageLabel: name(pkg, "")}
}

func (c *Cluster) meta(name, pkg string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.Namespace, Name: name, Labels: labelsOf(pkg)}
}

// name makes a Service's name of any text. One that is too long ends in a hash of the whole.
func name(text, suffix string) string {
	slug := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(text), "-"), "-")
	if slug == "" || slug[0] < 'a' {
		slug = "x" + slug
	}
	if room := validation.DNS1035LabelMaxLength - len(suffix); len(slug) > room {
		slug = slug[:room-8] + digest([]byte(text))[:8]
	}
	return slug + suffix
}

func digest(parts ...[]byte) string {
	sum := sha256.Sum256(bytes.Join(parts, []byte{0}))
	return hex.EncodeToString(sum[:8])
}

func (c *Cluster) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: name}
}

func (c *Cluster) progressf(format string, args ...any) { c.Progress(fmt.Sprintf(format, args...)) }

func (c *Cluster) remove(ctx context.Context, object client.Object) error {
	return client.IgnoreNotFound(c.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// change edits an object as it is now, which OLM may be writing to as well.
func (c *Cluster) change(ctx context.Context, object client.Object, edit func()) error {
	return c.rewrite(ctx, object, edit, func() error { return c.Update(ctx, object) })
}

func (c *Cluster) changeStatus(ctx context.Context, object client.Object, edit func()) error {
	return c.rewrite(ctx, object, edit, func() error { return c.Status().Update(ctx, object) })
}

func (c *Cluster) rewrite(ctx context.Context, object client.Object, edit func(), write func() error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 30, Duration: 20 * time.Millisecond, Jitter: 1}, func() error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		edit()
		return write()
	})
}

// An inventory is what OLM has in a namespace.
type inventory struct {
	sources       []operatorsv1alpha1.CatalogSource
	subscriptions []operatorsv1alpha1.Subscription
	groups        []operatorsv1.OperatorGroup
	// operators has the copies of other namespaces' operators too.
	operators []operatorsv1alpha1.ClusterServiceVersion
}

func (c *Cluster) takeInventory(ctx context.Context) (inventory, error) {
	var sources operatorsv1alpha1.CatalogSourceList
	var subscriptions operatorsv1alpha1.SubscriptionList
	var groups operatorsv1.OperatorGroupList
	var operators operatorsv1alpha1.ClusterServiceVersionList
	for _, list := range []client.ObjectList{&sources, &subscriptions, &groups, &operators} {
		if err := c.List(ctx, list, client.InNamespace(c.Namespace)); meta.IsNoMatchError(err) {
			return inventory{}, ErrNoOLM
		} else if err != nil {
			return inventory{}, err
		}
	}
	if err := c.Get(ctx, client.ObjectKey{Name: c.Namespace}, &corev1.Namespace{}); apierrors.IsNotFound(err) {
		return inventory{}, fmt.Errorf("the cluster has no namespace %s\n  create it, or name another with --namespace",
			c.Namespace)
	}
	return inventory{sources.Items, subscriptions.Items, groups.Items, operators.Items}, nil
}

func (in inventory) subscription(pkg string) *operatorsv1alpha1.Subscription {
	return find(in.subscriptions, func(s *operatorsv1alpha1.Subscription) bool {
		return s.Spec != nil && s.Spec.Package == pkg
	})
}

func (in inventory) source(name string) *operatorsv1alpha1.CatalogSource {
	return find(in.sources, func(s *operatorsv1alpha1.CatalogSource) bool { return s.Name == name })
}

func (in inventory) operator(name string) *operatorsv1alpha1.ClusterServiceVersion {
	return find(in.operators, func(csv *operatorsv1alpha1.ClusterServiceVersion) bool {
		return csv.Name == name && !csv.IsCopied()
	})
}

// packages is for an error that found none of a name.
func (in inventory) packages() string {
	var names []string
	for _, s := range in.subscriptions {
		if s.Spec != nil {
			names = append(names, s.Spec.Package)
		}
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

func find[T any](all []T, wanted func(*T) bool) *T {
	for i := range all {
		if wanted(&all[i]) {
			return &all[i]
		}
	}
	return nil
}

func sourceOf(s *operatorsv1alpha1.Subscription) client.ObjectKey {
	if s.Spec == nil {
		return client.ObjectKey{}
	}
	return client.ObjectKey{Namespace: cmp.Or(s.Spec.CatalogSourceNamespace, s.Namespace), Name: s.Spec.CatalogSource}
}
