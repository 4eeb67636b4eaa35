package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/payload"
	. "github.com/hangar-project/hangar/internal/testenv"
)

// selectedManifests are those that a new cluster gets from a release.
func selectedManifests(t *testing.T, h *Hangar, image string) (selected payload.Manifests) {
	t.Helper()
	dir, files := t.TempDir(), payload.Files{}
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

// unservedManifests requires every other manifest's object to exist.
func unservedManifests(t *testing.T, guest Kubectl, selected payload.Manifests) (unserved payload.Manifests) {
	t.Helper()
	config := guest.Config(t)
	config.QPS = -1
	api := Must(client.New(config, client.Options{}))(t)
	for _, m := range selected {
		err := api.Get(t.Context(), client.ObjectKeyFromObject(m), m.DeepCopy())
		switch {
		case meta.IsNoMatchError(err):
			unserved = append(unserved, m)
		case apierrors.IsNotFound(err):
			t.Errorf("%s of %s is not applied", m.ID(), filepath.Base(m.File))
		default:
			Check(t, err)
		}
	}
	return unserved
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
			waiting := c.await(t, v1beta1.ClusterVersionProgressing, metav1.ConditionTrue, "waiting for")
			c.await(t, v1beta1.ClusterVersionSucceeding, metav1.ConditionTrue)
			selected := selectedManifests(t, h, image)
			unserved := unservedManifests(t, c.guest(t), selected)
			t.Logf("%d selected, %d applied; the status says: %s", len(selected), len(selected)-len(unserved), waiting.Message)
			if len(selected) < 500 || len(unserved) == 0 {
				t.Errorf("%d manifests are selected, of which %d have no API", len(selected), len(unserved))
			}
			for _, m := range unserved {
				Contains(t, waiting.Message, strings.TrimPrefix(m.GetNamespace()+"/"+m.GetName(), "/"), fmt.Sprintf("its API %s is not served", m.GetAPIVersion()))
			}

			// With no operators running, the payload stays Partial, and so it is in the backup.
			archive := filepath.Join(t.TempDir(), "partial.hangar")
			c.hangar(t, "backup", "--to", archive).OK(t)
			c.hangar(t, "destroy", "cluster").OK(t)
			c.hangar(t, "restore", "--from", archive).OK(t)
			c.await(t, v1beta1.ClusterVersionProgressing, metav1.ConditionTrue, waiting.Message)
		})
	}
}
