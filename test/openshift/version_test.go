package openshift

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// versionOperator lets the real one apply the same release, and looks at what that creates.
func (w *world) versionOperator(t *testing.T) {
	if onKubernetes() {
		t.Skip("this reads the rotated audit logs, which are in a pod here")
	}
	const name = "cluster-version-operator"
	payload := t.TempDir()
	w.OK(t, append([]string{"release", "extract", w.image, "--to", payload + "/release-manifests"}, w.mirror.Flags()...)...)
	Check(t, os.Rename(payload+"/release-manifests/manifests", payload+"/manifests"))
	w.patch(t, "{pausedUntil: 'true'}")
	w.await(t, v1beta1.ReconciliationActive, metav1.ConditionFalse)
	w.guest.OK(t, "create", "namespace", "openshift-cluster-version") // for its lease
	log := lab.Start(t, []string{"NODE_NAME=none", "CLUSTER_PROFILE=ibm-cloud-managed", "PAYLOAD_OVERRIDE=" + payload},
		filepath.Join(OpenShiftDir(t), name), "start", "--kubeconfig", w.guest.Kubeconfig, "--release-image", w.image,
		"--listen=", "--hypershift", "--enable-auto-update=false", "--v=4")
	Eventually(t, func() error {
		if !strings.Contains(log(), "Result of work") {
			return errors.New("it has not been through the release")
		}
		return nil
	})

	var created []string
	plane := w.Home.Plane(w.Cluster(t, "clusters", "shift").Status.Hangar.ID)
	for _, path := range Must(filepath.Glob(filepath.Join(plane, "kube-apiserver/logs/audit*")))(t) {
		for line := range strings.Lines(string(Must(os.ReadFile(path))(t))) {
			var e auditv1.Event
			if json.Unmarshal([]byte(line), &e) == nil && strings.HasPrefix(e.UserAgent, name) &&
				e.ResponseStatus != nil && e.ResponseStatus.Code == http.StatusCreated && e.ObjectRef.Resource != "events" {
				created = append(created, fmt.Sprint(e.ObjectRef.Namespace, "/", e.ObjectRef.Resource, "/", e.ObjectRef.Name))
			}
		}
	}
	t.Log("it creates", created)
	// Hangar does the work of OLM on the management side, and the rest is the operator's own lease and cache.
	missed := slices.DeleteFunc(slices.Clone(created), func(object string) bool {
		return strings.HasPrefix(object, "openshift-cluster-version/") || strings.HasSuffix(object, "/signatures-managed") ||
			strings.Contains(object, v1beta1.OLM)
	})
	if len(missed) > 0 || len(created) == 0 {
		t.Errorf("Hangar left out %s", missed)
	}
}

// The releases differ in their manifests and, if the directory 4.20 has that version's, in Kubernetes' binaries.
func TestAnUpgradeToTheNextMinor(t *testing.T) {
	w := newWorld(t, "4.20")
	operators := append(unbuilt(), "console", "dns", "image-registry", "ingress", "marketplace", "monitoring", "network", "service-ca")
	complete := func(version string) {
		for _, operator := range operators {
			w.has(t, "clusteroperator/"+operator)
			w.standIn(t, operator, version)
		}
		w.await(t, v1beta1.ClusterVersionAvailable, metav1.ConditionTrue, version)
	}
	complete("4.20.0")
	w.guest.OK(t, "create", "configmap", "kept")
	t.Log("it starts with Kubernetes", w.Cluster(t, "clusters", "shift").Status.Hangar.Running.Release.KubernetesVersion)

	broken := filepath.Join(t.TempDir(), v1beta1.RouteControllerManager)
	Check(t, os.WriteFile(broken, Must(os.ReadFile("/bin/true"))(t), 0o755))
	w.Run(t, "upgrade", "cluster", "shift", "--wait", "--release-image", w.release(t, "4.21", broken)).Fails(t, "rolled back")
	w.has(t, "clusterversion/version", "Cluster version is 4.20.0")
	w.has(t, "projects", "name: default")

	w.patch(t, "{release: {image: '"+w.release(t, "4.21", filepath.Join(OpenShiftDir(t), v1beta1.RouteControllerManager))+"'}}")
	w.has(t, "featuregate/cluster", "version: 4.21.0", "version: 4.20.0")
	complete("4.21.0")
	w.has(t, "configmap/kept")
	w.has(t, "clusteroperator/"+v1beta1.OLM, "version: 4.21.0")
}
