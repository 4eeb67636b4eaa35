// Package kinds knows the kinds that Hangar reads and writes on a management side.
package kinds

import (
	"fmt"
	"io/fs"
	"log/slog"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	bootstrapv1 "github.com/hangar-project/hangar/api/clusterapi/bootstrap/v1beta1"
	controlplanev1 "github.com/hangar-project/hangar/api/clusterapi/controlplane/v1beta1"
	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/config/crd"
)

// Scheme has the Go type of each kind.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		corev1.AddToScheme, rbacv1.AddToScheme, apiextensionsv1.AddToScheme, v1beta1.AddToScheme, v1alpha1.AddToScheme, hangarv1.AddToScheme,
		clusterv1.AddToScheme, controlplanev1.AddToScheme, bootstrapv1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

// ClientOptions are for a short-lived client. It knows the resources that the command line uses, which
// spares each command a round of discovery, and logs nothing.
func ClientOptions(furtherClusterKinds ...schema.GroupVersionKind) client.Options {
	return client.Options{Scheme: Scheme(), Mapper: mapper(furtherClusterKinds), FieldOwner: "hangar-cli", Log: logr.FromSlogHandler(slog.DiscardHandler)}
}

func mapper(clusterKinds []schema.GroupVersionKind) meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range append(clusterKinds, corev1.SchemeGroupVersion.WithKind("Namespace"), hangarv1.GroupVersion.WithKind("Rollout")) {
		mapper.Add(kind, meta.RESTScopeRoot)
	}
	for _, kind := range []string{"Secret", "ConfigMap", "Event"} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	for _, kind := range []string{"HostedCluster", "HostedControlPlane", "NodePool"} {
		mapper.Add(v1beta1.GroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	for _, kind := range []string{"Backup", "ClientCertificate", "Machine"} {
		mapper.Add(hangarv1.GroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	return mapper
}

// Definitions returns Hangar's CustomResourceDefinitions.
func Definitions() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	parsed, err := parseDefinitions()
	copies := make([]*apiextensionsv1.CustomResourceDefinition, len(parsed))
	for i, definition := range parsed {
		copies[i] = definition.DeepCopy()
	}
	return copies, err
}

var parseDefinitions = sync.OnceValues(func() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	names, err := fs.Glob(crd.Files, "*.yaml")
	if err != nil {
		return nil, err
	}
	var all []*apiextensionsv1.CustomResourceDefinition
	for _, name := range names {
		data, err := crd.Files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		definition := &apiextensionsv1.CustomResourceDefinition{}
		if err := yaml.Unmarshal(data, definition); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, definition)
	}
	return all, nil
})
