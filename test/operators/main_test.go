// Package operators tests installing, upgrading and removing operators. The tests that need OLM itself skip without it.
package operators

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/api/crds"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/release"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) { lab.Main(m, &suite) }

// definitions are OLM's CRDs, as a release has them.
func definitions(t *testing.T) Layer {
	files := Layer{}
	for _, crd := range []*apiextensionsv1.CustomResourceDefinition{
		crds.CatalogSource(), crds.ClusterServiceVersion(), crds.InstallPlan(), crds.Subscription(), crds.OLMConfig(), crds.OperatorGroup(), crds.Operator(), crds.OperatorCondition(),
	} {
		crd.APIVersion, crd.Kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
		crd.Annotations = map[string]string{"include.release.openshift.io/ibm-cloud-managed": "true", "capability.openshift.io/name": release.OLMCapability}
		files["0000_50_olm_00-"+crd.Spec.Names.Plural+".crd.yaml"] = string(Must(yaml.Marshal(crd))(t))
	}
	return files
}

// A site is a namespace of a cluster.
type site struct {
	*Hangar
	guest Kubectl
	// flags name the cluster.
	flags     []string
	namespace string
}

// in makes a namespace.
func (s site) in(t *testing.T, namespace string) site {
	s.namespace = namespace
	s.guest.OK(t, "create", "namespace", namespace)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n", s.guest.Run(t, "", "get", "-n", namespace, "catsrc,sub,installplans,csv,pods").Stdout, s.guest.Run(t, "", "get", "-n", namespace, "sub", "-o=jsonpath={..status}").Stdout)
		}
	})
	return s
}

func (s site) hangar(t *testing.T, args ...string) Result {
	t.Helper()
	r := s.Run(t, slices.Concat(args, s.flags, []string{"-n", s.namespace})...)
	t.Logf("$ hangar %s\n%s", strings.Join(args, " "), r.Stderr)
	return r
}

func (s site) install(t *testing.T, b Bundle, flags ...string) Result {
	t.Helper()
	return s.hangar(t, append([]string{"run", "bundle", b.Folder(t)}, flags...)...)
}

func (s site) upgrade(t *testing.T, b Bundle, flags ...string) Result {
	t.Helper()
	return s.hangar(t, append([]string{"run", "bundle-upgrade", b.Folder(t)}, flags...)...)
}

func (s site) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return s.guest.OK(t, append(args, "-n", s.namespace)...)
}

func (s site) apply(t *testing.T, text string) {
	t.Helper()
	s.guest.Run(t, text, "apply", "-f-", "-n", s.namespace).OK(t)
}

// shows waits until a JSONPath of some objects is just that.
func (s site) shows(t *testing.T, objects, path, want string) {
	t.Helper()
	Eventually(t, func() error {
		if r := s.guest.Run(t, "", "get", objects, "-n", s.namespace, "-o=jsonpath="+path); r.Stdout != want || r.Code != 0 {
			return fmt.Errorf("%s of %s: want %q, have %q %s", path, objects, want, r.Stdout, r.Stderr)
		}
		return nil
	})
}

// holds waits until the namespace has just these of the objects that installing makes.
func (s site) holds(t *testing.T, names ...string) {
	t.Helper()
	s.shows(t, "catsrc,sub,installplans,og,deploy,svc,cm", "{.items[*].metadata.name}", strings.Join(append(names, "kube-root-ca.crt"), " "))
}

// contents counts those of a package's catalog that are stored.
func (s site) contents(t *testing.T) int {
	return len(slices.Compact(strings.Fields(s.kubectl(t, "get", "cm", `-o=jsonpath={.items[*].metadata.labels.hangar\.dev/catalog}`))))
}
