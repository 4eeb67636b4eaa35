package operators

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/release"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// A world is a cluster with the real OLM in its control plane, and one real worker.
type world struct {
	site
	mirror               lab.Mirror
	release, hangarImage string
}

func newWorld(t *testing.T) *world {
	dir := OLMDir(t)
	lab.Require(t)
	w := &world{site: site{Hangar: suite.New(t), flags: []string{"--cluster=demo"}}}
	w.mirror = lab.StartMirror(t, w.Hangar, Kubernetes)
	w.release = strings.TrimSpace(w.OK(t, slices.Concat([]string{
		"release", "build", "--name=" + Kubernetes + "-olm", "--from-release=builtin:" + Kubernetes, "--to", w.mirror.Host + "/release", "--arch=" + runtime.GOARCH,
		"--program", v1beta1.OLM + "=" + filepath.Join(dir, "olm"), "--program", v1beta1.OLM + "=" + filepath.Join(dir, "catalog"),
		"--manifests", v1beta1.OLM + "=" + definitions(t).Folder(t), "--program=kubelet=" + filepath.Join(KubernetesDir(t, Kubernetes), "kubelet"),
	}, w.addOns(), ProgramFlags(t, Kubernetes), w.mirror.Flags())...))
	w.hangarImage = strings.TrimSpace(w.OK(t, append([]string{"install", "image", "--to", w.mirror.Host + "/hangar"}, w.mirror.Flags()...)...))
	w.OK(t, "up", "--bind-address", lab.Host)
	w.create(t, "demo", "--node-pool-replicas=1")
	w.guest = w.Guest(t, "demo")
	lab.TuneKubeProxy(t, w.guest)
	lab.Configure(t, w.Management(), "clusters", "demo", w.mirror.PoolConfig())
	lab.Add(t, suite, 1).Join(t, w.Binary, w.OK(t, "create", "ignition", "--nodepool=demo"))()
	t.Cleanup(func() {
		if t.Failed() {
			for _, name := range plan.OLMProcesses() {
				t.Log(w.Run(t, "logs", "demo", name, "--tail=8").Stdout)
			}
		}
	})
	return w
}

// addOns has the built-in release's further components come from the lab's registry.
func (w *world) addOns() (flags []string) {
	for name, image := range addons.Images(Kubernetes) {
		flags = append(flags, "--component="+name+"="+w.mirror.Host+"/k8s/"+image)
	}
	return append(flags, "--component=kube-proxy="+w.mirror.Host+"/k8s/kube-proxy:v"+Kubernetes)
}

func (w *world) create(t *testing.T, name string, flags ...string) {
	w.OK(t, slices.Concat([]string{"create", "cluster", name, "--wait", "--release-image", w.release}, flags, w.mirror.ClusterFlags())...)
}

func (w *world) push(t *testing.T, b Bundle) string {
	return w.mirror.Push(t, b.Package+"-bundle:"+b.Version, Image(t, "amd64", b.Files()))
}

// runs requires that just this version of a package is installed.
func (s site) runs(t *testing.T, b Bundle) {
	t.Helper()
	s.shows(t, "csv", `{range .items[?(@.spec.displayName=="`+b.Package+`")]}{.metadata.name} {.status.phase}{end}`, b.Name()+" Succeeded")
	s.shows(t, "deploy/"+b.Package, "{.spec.template.metadata.labels.version}", b.Version)
}

func TestWithOLM(t *testing.T) {
	w := newWorld(t)
	t.Run("together", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, site){
			"lifecycle": w.lifecycle, "keda": keda, "dependencies": w.dependencies, "plain-index": w.plainIndex, "from-sdk": w.fromSDK,
			"sdk-6323-and-6144-large-bundles": largeBundles, "sdk-5773-new-channel": newChannel, "sdk-7039-restricted-guest": w.inTheGuest,
			"sdk-4085-retry": retry, "sdk-4979-failed-upgrade": failedUpgrade, "sdk-6831-and-4448-causes": causes,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, w.in(t, name))
			})
		}
	})
	t.Run("the catalog outlasts down and up", func(t *testing.T) {
		s := w.in(t, "restart")
		s.install(t, Bundle{Package: "restart", Version: "1.0.0"}).OK(t)
		w.OK(t, "down")
		w.OK(t, "up")
		w.Management().OK(t, "wait", "-n=clusters", "hostedcluster/demo", "--for=condition=Available", "--timeout=2m")
		s.upgrade(t, Bundle{Package: "restart", Version: "2.0.0"}).OK(t)
	})
	t.Run("placement and the capability", func(t *testing.T) {
		w.create(t, "inside", "--olm-catalog-placement=guest")
		a := Bundle{Package: "a", Version: "1.0.0"}.Folder(t)
		w.Run(t, "run", "bundle", a, "--cluster=inside").Fails(t, "served by a pod")
		Contains(t, w.OK(t, "status", "inside"), v1beta1.OLM)
		w.Management().Apply(t, strings.Replace(w.OK(t, slices.Concat([]string{"create", "cluster", "off", "--render-sensitive", "--release-image", w.release}, w.mirror.ClusterFlags())...),
			"\nspec:\n", "\nspec:\n  hangar: {capabilities: {disabled: ["+release.OLMCapability+"]}}\n", 1))
		w.Management().OK(t, "wait", "-n=clusters", "hostedcluster/off", "--for=condition=Available", "--timeout=2m")
		w.Run(t, "run", "bundle", a, "--cluster=off").Fails(t, "has no OLM")
		if status := w.OK(t, "status", "off"); strings.Contains(status, v1beta1.OLM) {
			t.Error(status)
		}
	})
}

func (w *world) lifecycle(t *testing.T, s site) {
	v1 := Bundle{Package: "widget", Version: "1.0.0", Image: lab.ProbeImage}
	v2 := Bundle{Package: "widget", Version: "1.1.0", Image: lab.ProbeImage}
	first, second := w.push(t, v1), w.push(t, v2)
	s.hangar(t, "run", "bundle", first).OK(t)
	s.runs(t, v1)
	s.shows(t, "pods,jobs", "{.items[*].status.phase}", "Running")
	s.apply(t, "{apiVersion: widget.example.com/v1, kind: Widget, metadata: {name: mine}}")
	s.hangar(t, "run", "bundle", second).Fails(t, "already has the Subscription", "bundle-upgrade")
	s.hangar(t, "run", "bundle-upgrade", second).OK(t)
	s.runs(t, v2)
	s.shows(t, "pods,jobs", "{range .items[*]}{.metadata.labels.version} {.status.phase}{end}", "1.1.0 Running")
	s.shows(t, "catsrc/widget-catalog", `{.metadata.annotations.operators\.operatorframework\.io/injected-bundles}`, fmt.Sprintf(`[{"imageTag":%q,"mode":"semver"},{"imageTag":%q,"mode":"semver"}]`, first, second))
	s.hangar(t, "run", "bundle-upgrade", second).OK(t)
	if n := s.contents(t); n != 1 {
		t.Errorf("%d catalogs are stored", n)
	}
	s.hangar(t, "cleanup", "widget").OK(t)
	s.holds(t)
	s.kubectl(t, "get", v1.CRD(), "mine")
	s.hangar(t, "cleanup", "widget", "--delete-crds").OK(t)
	s.guest.Run(t, "", "get", "crd", v1.CRD()).Fails(t, "NotFound")
}

// keda's own image cannot be had, so its Deployment is given no replica. Its selector loses the version,
// with which no OLM could upgrade it: a selector cannot be changed.
func keda(t *testing.T, s site) {
	command := "bundle"
	for _, dir := range Data(t, "bundles/keda/*") {
		files, name := FolderLayer(t, dir), "keda.v"+filepath.Base(dir)
		csv := "manifests/" + name + ".clusterserviceversion.yaml"
		files[csv] = strings.NewReplacer("replicas: 1", "replicas: 0", " app.kubernetes.io/version:", " # version:").Replace(files[csv])
		s.hangar(t, "run", command, files.Folder(t), "--mode=replaces", "--timeout=4m").OK(t)
		plan := s.kubectl(t, "get", "sub", "-o=jsonpath={.items[0].status.installPlanRef.name}")
		s.shows(t, "installplan/"+plan, "{.spec.clusterServiceVersionNames[*]} {.status.phase} {.status.bundleLookups}", name+" Complete ")
		Contains(t, s.kubectl(t, "get", "installplan/"+plan, "-o=jsonpath={.status.plan[*].resource.name}"), name, "scaledobjects.keda.sh", "scaledjobs.keda.sh", "keda-olm-operator")
		s.shows(t, "csv", `{.items[?(@.spec.displayName=="KEDA")].metadata.name}`, name)
		command = "bundle-upgrade"
	}
	t.Log("\n", s.kubectl(t, "get", "installplans"))
	s.hangar(t, "cleanup", "keda", "--delete-crds").OK(t)
	s.holds(t)
}

func (w *world) index(t *testing.T, bundles ...Bundle) string {
	args := append([]string{"catalog", "render"}, w.mirror.Flags()...)
	for _, b := range bundles {
		args = append(args, w.push(t, b))
	}
	return w.OK(t, args...)
}

func (w *world) dependencies(t *testing.T, s site) {
	base, app := Bundle{Package: "base", Version: "1.0.0"}, Bundle{Package: "app", Version: "1.0.0", Needs: "base"}
	index := w.mirror.Push(t, "index:base", IndexImage(t, "configs", w.index(t, base, Bundle{Package: "unrelated", Version: "1.0.0"})))
	s.install(t, app, "--index-image", index).OK(t)
	s.runs(t, base)
	s.hangar(t, "cleanup", "app").OK(t)
	s.holds(t)

	// One that another operator has come to need stays, with its catalog, until that goes too.
	s.install(t, app, "--index-image", index).OK(t)
	s.install(t, Bundle{Package: "other", Version: "1.0.0", Needs: "base"}).OK(t)
	Contains(t, s.hangar(t, "cleanup", "app").Stderr, "keeping the CatalogSource app-catalog")
	s.runs(t, base)
	s.hangar(t, "cleanup", "other").OK(t)
	s.hangar(t, "cleanup", "base").OK(t)
	s.holds(t)
}

// servingImage is an index that serves itself, as those that opm makes do.
func (w *world) servingImage(t *testing.T, name string, bundles ...Bundle) string {
	catalog := Must(Image(t, runtime.GOARCH, Layer{"configs/catalog.json": w.index(t, bundles...)}).Layers())(t)
	base := w.mirror.Pull(t, w.hangarImage)
	config := Must(base.ConfigFile())(t).Config
	config.Cmd, config.Labels = []string{"catalog", "serve", "/configs", "--address=:50051"}, map[string]string{"operators.operatorframework.io.index.configs.v1": "/configs"}
	return w.mirror.Push(t, name, Must(mutate.Config(Must(mutate.AppendLayers(base, catalog...))(t), config))(t))
}

func (w *world) plainIndex(t *testing.T, s site) {
	v1, v2 := Bundle{Package: "plain", Version: "1.0.0"}, Bundle{Package: "plain", Version: "2.0.0", Replaces: "1.0.0"}
	s.apply(t, "{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: theirs}}")
	s.subscribe(t, v1, "{sourceType: grpc, image: '"+w.servingImage(t, "index:plain", v1)+"'}")
	s.runs(t, v1)
	s.upgrade(t, Bundle{Package: "plain", Version: "1.5.0", Replaces: "1.0.0", MinKubernetes: "9.0.0"}, "--timeout=40s").Fails(t, "were put back")
	s.shows(t, "catsrc,sub", "{.items[*].metadata.name} {.items[*].spec.source}", "theirs theirs theirs")
	s.upgrade(t, v2).OK(t)
	s.runs(t, v2)
	s.hangar(t, "cleanup", "plain").OK(t)
	s.shows(t, "catsrc,sub,og", "{.items[*].kind}", "CatalogSource OperatorGroup")
}

// fromSDK begins with the objects that operator-sdk leaves: a bare pod, reached by its address, and a channel of the SDK's own.
func (w *world) fromSDK(t *testing.T, s site) {
	v1, v2 := Bundle{Package: "sdk", Version: "1.0.0"}, Bundle{Package: "sdk", Version: "2.0.0"}
	served := v1
	served.Channels = "operator-sdk-run-bundle"
	image := w.servingImage(t, "index:sdk", served)
	s.apply(t, `---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: sdk-catalog
  annotations:
    operators.operatorframework.io/index-image: quay.io/operator-framework/opm:latest
    operators.operatorframework.io/injected-bundles: '[{"imageTag": "`+w.push(t, v1)+`", "mode": "semver"}]'
    operators.operatorframework.io/registry-pod-name: registry
spec: {sourceType: grpc, displayName: sdk, publisher: operator-sdk}`)
	s.apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: registry-grpc, image: '%s'}]}, metadata: {name: registry,
		ownerReferences: [{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, name: sdk-catalog, uid: %s}]}}`, image, s.kubectl(t, "get", "catsrc/sdk-catalog", "-o=jsonpath={.metadata.uid}")))
	s.shows(t, "pod/registry", "{.status.phase}", "Running")
	s.kubectl(t, "patch", "catsrc/sdk-catalog", "--type=merge", "-p", "spec: {address: '"+s.kubectl(t, "get", "pod/registry", "-o=jsonpath={.status.podIP}")+":50051'}")
	s.apply(t, `---
{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: operator-sdk-og}}
---
{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: sdk-v1-0-0-sub}, spec: {name: sdk, source: sdk-catalog, sourceNamespace: from-sdk, channel: operator-sdk-run-bundle}}`)
	s.runs(t, v1)
	s.upgrade(t, v2).OK(t)
	s.runs(t, v2)
	s.shows(t, "pods,catsrc,sub", "{.items[*].metadata.name} {.items[*].spec.channel}", "sdk-catalog sdk-v1-0-0-sub stable")
	s.hangar(t, "cleanup", "sdk").OK(t)
	s.holds(t, "operator-sdk-og")
}
