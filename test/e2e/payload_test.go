package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release/manifests"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// assemble builds a release from one version of OpenShift's own manifests.
func assemble(t *testing.T, h *Hangar, minor string, flags ...string) string {
	for _, dir := range Data(t, "payload/"+minor+"/*") {
		flags = append(flags, "--manifests", dir)
	}
	return strings.TrimSpace(h.OK(t, append([]string{"release", "build", "--name", minor + ".0"}, flags...)...))
}

// objectsIn lists the objects at the top of an extracted folder, with their files.
func objectsIn(t *testing.T, dir string) (all []string) {
	for _, path := range Must(filepath.Glob(dir + "/0000_*"))(t) {
		documents, problems := userfile.Documents(path, Must(os.ReadFile(path))(t))
		Check(t, problems.Err())
		for _, d := range documents {
			all = append(all, fmt.Sprint(filepath.Base(path), " ", d.Kind, " ", d.Namespace, "/", d.Name))
		}
	}
	return all
}

func TestSelectionEqualsOCs(t *testing.T) {
	Long(t)
	t.Parallel()
	Data(t, "payload/4.19")
	// oc takes a profile only from a cluster, so the management API plays one.
	h, registry := suite.New(t), StartRegistry(t)
	h.OK(t, "up")
	for kind, plural := range map[string]string{"ClusterVersion": "clusterversions", "FeatureGate": "featuregates", "Infrastructure": "infrastructures"} {
		serveOpenShiftKind(t, h, kind, plural)
	}
	h.Management().OK(t, "create", "namespace", "openshift-cluster-version")
	side := registry.Push(t, "side:1", Image(t, runtime.GOARCH))
	for _, minor := range []string{"4.19", "4.20"} {
		image := assemble(t, h, minor, append(registry.Flags(), "--to", registry.Host+"/release", "--component=side="+side)...)
		for _, tc := range []struct{ profile, featureSet, disabled string }{
			{manifests.HostedProfile, "", ""},
			{manifests.HostedProfile, "", "ImageRegistry"},
			{manifests.HostedProfile, "TechPreviewNoUpgrade", "Console,marketplace,Ingress"},
			{"self-managed-high-availability", "", "Insights"},
			{"hypershift", "DevPreviewNoUpgrade", ""},
		} {
			known := strings.Split("ImageRegistry,Console,marketplace,Ingress,Insights,Build", ",")
			enabled := Must(json.Marshal(manifests.Wanted(known, nil, strings.Split(tc.disabled, ","))))(t)
			h.Management().Apply(t, fmt.Sprintf(`---
{apiVersion: config.openshift.io/v1, kind: FeatureGate, metadata: {name: cluster}, spec: {featureSet: %q}}
---
{apiVersion: config.openshift.io/v1, kind: Infrastructure, metadata: {name: cluster}, status: {platformStatus: {type: AWS}}}
---
{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {desired: {version: %s.0}, capabilities: {enabledCapabilities: %s, knownCapabilities: %s}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: openshift-cluster-version, name: cluster-version-operator}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: cluster-version-operator, image: none, env: [{name: CLUSTER_PROFILE, value: %s}]}]}}}}
`, tc.featureSet, minor, enabled, Must(json.Marshal(known))(t), tc.profile))
			theirs, ours := t.TempDir(), t.TempDir()
			registry.OC(t, "extract", "--included", "--kubeconfig", h.Home.Kubeconfig(), "--from", image, "--to", theirs).OK(t)
			explained := h.OK(t, append([]string{"release", "extract", image, "--explain", "--to", ours, "--profile", tc.profile, "--feature-set", tc.featureSet, "--disable-cluster-capabilities", tc.disabled}, registry.Flags()...)...)
			if diff := cmp.Diff(objectsIn(t, theirs), objectsIn(t, ours)); diff != "" || len(objectsIn(t, ours)) < 10 {
				t.Errorf("%s %+v: %d objects (-oc +hangar):\n%s", minor, tc, len(objectsIn(t, ours)), diff)
			}
			if Contains(t, explained, "Hangar does this on the management side"); tc.disabled == "ImageRegistry" {
				Contains(t, explained, "the capability ImageRegistry is off")
			}
		}
		h.Run(t, append([]string{"release", "extract", image, "--explain", "--disable-cluster-capabilities=Consol"}, registry.Flags()...)...).Fails(t, `no capability "Consol"`, "it knows Build, ")
	}
}

// standIn makes what the rest of OpenShift, whose manifests are not among the test data, would.
func standIn(t *testing.T, guest Kubectl) {
	objects := ""
	for _, api := range []string{
		"monitoring.coreos.com ServiceMonitor servicemonitors Namespaced v1", "monitoring.coreos.com PrometheusRule prometheusrules Namespaced v1",
		"operator.openshift.io Console consoles Cluster v1", "console.openshift.io ConsoleCLIDownload consoleclidownloads Cluster v1",
		"helm.openshift.io HelmChartRepository helmchartrepositories Cluster v1beta1", "oauth.openshift.io OAuthClient oauthclients Cluster v1",
		"config.openshift.io OperatorHub operatorhubs Cluster v1", "security.openshift.io SecurityContextConstraints securitycontextconstraints Cluster v1",
		"migration.k8s.io StorageVersionMigration storageversionmigrations Cluster v1alpha1",
	} {
		f := strings.Fields(api)
		objects += "\n---" + strings.NewReplacer("example.com}", f[0]+", annotations: {api-approved.kubernetes.io: unapproved}}", "example.com", f[0], "Widget", f[1], "widgets", f[2], "Namespaced", f[3], "name: v1", "name: "+f[4]).Replace(widgets)
	}
	for _, name := range []string{"openshift-monitoring", "openshift-ingress"} {
		objects += "\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}"
	}
	guest.Apply(t, objects)
}

// playOperators writes each ClusterOperator's status as its operator would, until the payload is done.
func (c cluster) playOperators(t *testing.T, guest Kubectl, version string) {
	t.Helper()
	condition := func(kind, status string) string {
		return fmt.Sprintf("{type: %s, status: '%s', lastTransitionTime: '2030-01-01T00:00:00Z'}", kind, status)
	}
	Eventually(t, func() error {
		for name := range strings.FieldsSeq(guest.OK(t, "get", "clusteroperators", "-o=name")) {
			guest.OK(t, "patch", name, "--subresource=status", "--type=merge", "-p",
				fmt.Sprintf("status: {versions: [{name: operator, version: %s}], conditions: [%s, %s]}", version, condition("Available", "True"), condition("Degraded", "False")))
		}
		if status := c.get(t).Status; status.Version.Desired.Version != version || status.Version.History[0].State != v1beta1.CompletedUpdate {
			return fmt.Errorf("%+v", meta.FindStatusCondition(status.Conditions, v1beta1.ClusterVersionProgressing))
		}
		return nil
	})
}

func TestOpenShiftsOwnManifests(t *testing.T) {
	t.Parallel()
	h := shared(t)
	old := assemble(t, h, "4.19", append(ProgramFlags(t, OldestKubernetes), destination(t)...)...)
	next := assemble(t, h, "4.20", append(ProgramFlags(t, OlderKubernetes), destination(t)...)...)
	for name, disabled := range map[string]string{"whole": "", "pared": "ImageRegistry"} {
		t.Run(name, func(t *testing.T) {
			if disabled == "" {
				Long(t)
			}
			c := declare(t, h, name)
			created := c.hangar(t, "create", "cluster", "--wait", "--release-image", old, "--disable-cluster-capabilities", disabled)
			created.OK(t)
			guest := c.guest(t)
			c.await(t, v1beta1.ClusterVersionProgressing, metav1.ConditionTrue, "ClusterOperator console (it is not Available)", "is not served")
			standIn(t, guest)
			c.playOperators(t, guest, "4.19.0")
			Contains(t, guest.OK(t, "get", "clusterversion/version", "-o=yaml"), "baselineCapabilitySet: None", "- Console")

			guest.OK(t, "create", "clusterrolebinding", "default-account-openshift-machine-config-operator", "--clusterrole=view", "--user=a")
			const ack = "ack-4.19-admissionregistration-v1beta1-api-removals-in-4.20"
			c.await(t, v1beta1.ClusterVersionUpgradeable, metav1.ConditionFalse, ack)
			c.hangar(t, "upgrade", "cluster", "--release-image", next).Fails(t, ack)
			guest.OK(t, "patch", "-n=openshift-config", "configmap/admin-acks", "-p", "data: {"+ack+": 'true'}")
			c.await(t, v1beta1.ClusterVersionUpgradeable, metav1.ConditionTrue)
			upgraded := c.hangar(t, "upgrade", "cluster", "--release-image", next, "--wait")
			upgraded.OK(t)
			Contains(t, upgraded.Stderr, "runs 4.20.0", "not all done")
			c.await(t, v1beta1.ClusterVersionProgressing, metav1.ConditionTrue, "does not report operator at 4.20.0")
			// The deletion is at run level 90, and the operators hold up level 50.
			guest.OK(t, "get", "clusterrolebinding/default-account-openshift-machine-config-operator")
			c.playOperators(t, guest, "4.20.0")
			guest.Run(t, "", "get", "clusterrolebinding/default-account-openshift-machine-config-operator").Fails(t, "not found")
			guest.OK(t, "get", "-n=openshift-ingress-operator", "deployment/ingress-operator")
			guest.Run(t, "", "get", "-n=openshift-cluster-version", "deployment/cluster-version-operator").Fails(t, "not found")
			c.await(t, v1beta1.ClusterVersionSucceeding, metav1.ConditionTrue, "no manifest fails")
			Contains(t, oc(t, guest, "get", "clusterversion"), "4.20.0")
			Contains(t, oc(t, guest, "adm", "upgrade"), "Cluster version is 4.20.0")

			// The audit log has every object that ever existed, even for a moment.
			if traced := strings.Contains(c.audit(t), "image-registry"); traced != (disabled == "") {
				t.Errorf("a trace of the image registry: %t", traced)
			}
		})
	}
}

func TestAddOns(t *testing.T) {
	t.Parallel()
	h, to := shared(t), destination(t)
	base := strings.TrimSpace(h.OK(t, slices.Concat([]string{"release", "build", "--name=0.1.0"}, to, ProgramFlags(t, Kubernetes))...))
	settings := func(name, annotations string) string {
		return fmt.Sprintf("\n---\n{apiVersion: v1, kind: ConfigMap, data: {v: 0.0.1-snapshot}, stray: 1, metadata: {namespace: addons, name: %s, annotations: {%s}}}", name, annotations)
	}
	build := func(version string, manifests ...string) string {
		// Each object comes before what it needs.
		text := strings.Join(manifests, "") + "\n---\n{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: addons, name: w, annotations: {}}}\n---" +
			strings.Replace(widgets, "example.com}", "example.com, annotations: {}}", 1) + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: addons, annotations: {}}}"
		text = strings.ReplaceAll(text, "annotations: {", `annotations: {include.release.openshift.io/ibm-cloud-managed: "true", `)
		return strings.TrimSpace(h.OK(t, append([]string{"release", "build", "--name", version, "--from-release", base, "--manifests=addons=" + filepath.Dir(WriteFile(t, "all.yaml", text))}, to...)...))
	}
	const metrics, logging = "capability.openshift.io/name: Metrics", "capability.openshift.io/name: Logging"
	kept := []string{settings("once", `release.openshift.io/create-only: "true"`), settings("metrics", metrics), settings("both", metrics+"+Logging"), settings("logging", logging)}
	first := build("1.0.0", append(kept, settings("plain", ""), settings("moved", ""), settings("retired", ""), settings("dropped", ""))...)
	second := build("1.1.0", append(kept, settings("plain", ""), settings("moved", logging), settings("retired", `release.openshift.io/delete: "true"`))...)

	c := declare(t, h, "furnished")
	c.hangar(t, "create", "cluster", "--release-image", first, "--disable-cluster-capabilities=Loging").Fails(t, `no capability "Loging"`, "it knows Logging, Metrics")
	c.hangar(t, "create", "cluster", "--wait", "--release-image", first, "--disable-cluster-capabilities=Logging").OK(t)
	guest := c.guest(t)
	has := func(want string) {
		t.Helper()
		Eventually(t, func() error {
			got := strings.Fields(guest.OK(t, "get", "-n=addons", "configmaps", "--field-selector=metadata.name!=kube-root-ca.crt", "-o=jsonpath={range .items[*]}{.metadata.name}={.data.v} {end}"))
			if !slices.Equal(got, strings.Fields(want)) {
				return fmt.Errorf("have %v, want %s", got, want)
			}
			return nil
		})
	}
	c.await(t, v1beta1.ClusterVersionAvailable, metav1.ConditionTrue, "1.0.0")
	guest.OK(t, "get", "-n=addons", "widget/w")
	c.await(t, v1beta1.ClusterVersionSucceeding, metav1.ConditionTrue, "ConfigMap addons/plain (stray)")

	// Drift is mended, apart from what is create-only or overridden.
	guest.OK(t, "patch", "clusterversion/version", "--type=merge", "-p", "spec: {overrides: [{group: '', kind: ConfigMap, namespace: addons, name: metrics, unmanaged: true}]}")
	c.await(t, v1beta1.ClusterVersionUpgradeable, metav1.ConditionFalse)
	for _, name := range []string{"once", "metrics", "plain"} {
		guest.OK(t, "patch", "-n=addons", "configmap", name, "-p", "data: {v: mine}")
	}
	guest.OK(t, "delete", "-n=addons", "configmap/moved")
	has("dropped=1.0.0 metrics=mine moved=1.0.0 once=mine plain=1.0.0 retired=1.0.0")
	guest.OK(t, "patch", "clusterversion/version", "--type=merge", "-p", "spec: {overrides: null}")

	// What is on stays on, and an upgrade switches on what now covers an object that is there.
	c.patch(t, "{hangar: {capabilities: {disabled: [Logging, Metrics]}}}")
	c.await(t, v1beta1.ClusterVersionImplicitlyEnabledCapabilities, metav1.ConditionTrue, ": Metrics")
	c.hangar(t, "upgrade", "cluster", "--release-image", second, "--wait").OK(t)
	c.await(t, v1beta1.ClusterVersionImplicitlyEnabledCapabilities, metav1.ConditionTrue, "Logging, Metrics")
	has("both=1.1.0 logging=1.1.0 metrics=1.1.0 moved=1.1.0 once=mine plain=1.1.0")
	guest.OK(t, "delete", "-n=addons", "configmap/once")
	has("both=1.1.0 logging=1.1.0 metrics=1.1.0 moved=1.1.0 once=1.1.0 plain=1.1.0")

	// A payload that does not parse is refused whole, before anything moves.
	spoiled := somewhere(t)("spoiled:1", Image(t, runtime.GOARCH, Layer{
		"release-manifests/image-references": newestKubernetes("1.2.0", "127.0.0.1:1/never-asked:1"),
		"release-manifests/a.yaml":           settings("early", ""), "release-manifests/b.yaml": "kind: A\nmetadata: [",
	}))
	c.hangar(t, "upgrade", "cluster", "--release-image", spoiled, "--offline", "--wait").Fails(t, "/release-manifests/b.yaml:2")
	c.await(t, v1beta1.Available, metav1.ConditionTrue)
}

func TestAReleaseBuiltFromTheBuiltinOneRunsItsOwnImages(t *testing.T) {
	t.Parallel()
	h, push, dir := suite.New(t), loopback(t), t.TempDir()
	args := []string{"release", "build", "--name=1.0.0", "--from-release=builtin:" + Kubernetes, "--to=oci:" + t.TempDir()}
	var onNodes []string
	for i, name := range []string{"kube-proxy", "coredns", "konnectivity-agent", "metrics-server", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		image := push(name+":1", Image(t, runtime.GOARCH, Layer{"name": name}))
		if args = append(args, "--component", name+"="+image); i < 3 {
			onNodes = append(onNodes, image)
		}
	}
	h.OK(t, "release", "extract", strings.TrimSpace(h.OK(t, args...)), "--included", "--to", dir)
	images := Run(t, Command(t, "grep", "-rh", "image: ", dir)).OK(t)
	if Contains(t, images, onNodes...); strings.Count(images, "\n") != len(onNodes) {
		t.Errorf("the add-ons run:\n%s", images)
	}
}
