package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/manifests"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// selectedManifests are those that a new cluster gets from a release.
func selectedManifests(t *testing.T, h *Hangar, image string) (selected manifests.Manifests) {
	t.Helper()
	dir, files := t.TempDir(), manifests.Files{}
	h.OK(t, "release", "extract", image, "--included", "--to", dir)
	for _, pattern := range []string{"0000_*", "*/0000_*"} {
		for _, path := range Must(filepath.Glob(filepath.Join(dir, pattern)))(t) {
			files[path] = Must(os.ReadFile(path))(t)
		}
	}
	for _, m := range Must(files.Parse())(t) {
		if !m.Deletes() {
			selected = append(selected, m)
		}
	}
	return selected
}

// checkApplied requires that each manifest's object exists, unless the status says that its API is missing. It
// returns how many exist.
func checkApplied(t *testing.T, config *rest.Config, selected manifests.Manifests, status string) (applied int, err error) {
	resources, err := restmapper.GetAPIGroupResources(Must(discovery.NewDiscoveryClientForConfig(config))(t))
	if err != nil {
		return 0, err
	}
	api, served := Must(dynamic.NewForConfig(config))(t), restmapper.NewDiscoveryRESTMapper(resources)
	for _, m := range selected {
		kind := m.GroupVersionKind()
		mapping, err := served.RESTMapping(kind.GroupKind(), kind.Version)
		unserved := fmt.Sprintf("%s (its API %s is not served)", m.ID(), m.GetAPIVersion())
		if named := strings.Contains(status, unserved); named != (err != nil) {
			return 0, fmt.Errorf("the API of %s is served: %t, and the status says: %s", m.ID(), err == nil, status)
		} else if named {
			continue
		}
		namespace := m.GetNamespace()
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			namespace = ""
		}
		if _, err := api.Resource(mapping.Resource).Namespace(namespace).Get(t.Context(), m.GetName(), metav1.GetOptions{}); err != nil {
			return 0, fmt.Errorf("%s of %s is not applied: %w", m.ID(), filepath.Base(m.File), err)
		}
		applied++
	}
	return applied, nil
}

func TestARealPayload(t *testing.T) {
	t.Parallel()
	if pods != nil {
		t.Skip("a payload is applied alike on both runtimes")
	}
	for _, minor := range []string{"4.19", "4.20", "4.21"} {
		t.Run(minor, func(t *testing.T) {
			if minor != "4.21" {
				Long(t)
			}
			h := shared(t)
			image := FullPayloadRelease(t, h, minor, destination(t)...)
			c := declare(t, h, "real-"+strings.ReplaceAll(minor, ".", "-"))
			rendered := c.hangar(t, "create", "cluster", "--render", "--release-image", image).OK(t)
			Contains(t, h.OK(t, "check", "-f", WriteFile(t, "cluster.yaml", rendered)), "no problem")

			c.hangar(t, "create", "cluster", "--wait", "--release-image", image).OK(t)
			selected, operators := selectedManifests(t, h, image), []string{}
			for _, m := range selected {
				if m.GetKind() == "ClusterOperator" {
					operators = append(operators, m.ID().String()+" (it is not Available)")
				}
			}
			config := c.guest(t).Config(t)
			config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
			var waiting string
			var applied int
			Eventually(t, func() (err error) {
				waiting = c.await(t, v1beta1.ClusterVersionProgressing, metav1.ConditionTrue, operators...).Message
				applied, err = checkApplied(t, config, selected, waiting)
				return err
			})
			c.await(t, v1beta1.ClusterVersionSucceeding, metav1.ConditionTrue)
			t.Logf("%d selected, %d applied; the status says: %s", len(selected), applied, waiting)
			if applied < 500 || len(operators) < 10 {
				t.Errorf("only %d manifests are applied, with %d operators", applied, len(operators))
			}

			// With no operators running, the payload stays Partial, and so it is in the backup.
			archive := filepath.Join(t.TempDir(), "partial.hangar")
			c.hangar(t, "backup", "--to", archive).OK(t)
			c.hangar(t, "destroy", "cluster").OK(t)
			c.hangar(t, "restore", "--from", archive).OK(t)
			c.await(t, v1beta1.ClusterVersionProgressing, metav1.ConditionTrue, operators...)
		})
	}
}
