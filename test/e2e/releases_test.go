package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/v1/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func decode(t *testing.T, text string) (value map[string]any) {
	t.Helper()
	Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

func buildRelease(t *testing.T, h *Hangar, flags ...string) string {
	return strings.TrimSpace(h.OK(t, slices.Concat([]string{"release", "build", "--name=1.34.3-acme.1"}, ProgramFlags(t, Kubernetes), flags)...))
}

func bootsFrom(t *testing.T, built string, flags ...string) {
	c := declare(t, shared(t), "built")
	c.hangar(t, append([]string{"create", "cluster", "--wait", "--release-image", built}, flags...)...).OK(t)
	if arch := c.get(t).Status.PayloadArch; arch != strings.ToUpper(runtime.GOARCH) {
		t.Errorf("payloadArch is %q", arch)
	}
	c.Management().Apply(t, fmt.Sprintf("{apiVersion: hypershift.openshift.io/v1beta1, kind: NodePool, metadata: {namespace: built, name: power}, spec: "+
		"{clusterName: built, arch: ppc64le, release: {image: %q}, platform: {type: None}, management: {upgradeType: InPlace}}}", built))
	c.kubectl(t, "wait", "--for=condition=ValidArchPlatform=False", "np/power", "--timeout=3m")
	c.kubectl(t, "wait", "--for=condition=ValidArchPlatform", "np/built", "--timeout=3m")
	Contains(t, c.OK(t, "get", "nodepools", "-n", "built"), "the pool is ppc64le, its release is for "+runtime.GOARCH+", and the management side is "+runtime.GOARCH)
}

func TestABuiltReleaseSuitsOCAndCrossesAnAirGap(t *testing.T) {
	t.Parallel()
	h, first, second := suite.New(t), StartRegistry(t), StartRegistry(t)
	// It is laid out as oc would write it, so that the two extracts can be compared.
	addons := filepath.Dir(WriteFile(t, "hello.yaml", "---\napiVersion: v1\ndata:\n  version: 0.0.1-snapshot\nkind: ConfigMap\nmetadata:\n  name: hello\n  namespace: default\n"))
	side := first.Push(t, "side:1", Index(t, types.DockerManifestList, Image(t, runtime.GOARCH, Layer{"a": "a"}), Image(t, "s390x", Layer{"a": "b"})))
	built := buildRelease(t, h, append(first.Flags(), "--to", first.Host+"/release", "--previous=1.33.4", "--component=side="+first.Host+"/side:1", "--manifests=addons="+addons)...)

	t.Run("oc reads it", func(t *testing.T) {
		Contains(t, first.OC(t, "info", built).OK(t), "1.34.3-acme.1", "kubernetes 1.34.3", "kube-apiserver", "1.33.4")
		theirs, ours := t.TempDir(), t.TempDir()
		first.OC(t, "extract", "--from", built, "--to", theirs).OK(t)
		h.OK(t, append([]string{"release", "extract", built, "--to", ours}, first.Flags()...)...)
		Run(t, Command(t, "diff", "-r", theirs, ours)).OK(t)
		Contains(t, string(Must(os.ReadFile(filepath.Join(ours, "0000_50_addons_hello.yaml")))(t)), "version: 1.34.3-acme.1")
		first.OC(t, "mirror", "--from", built, "--to", first.Host+"/by-oc").OK(t)
		if image := h.OK(t, append([]string{"release", "info", built, "--image-for=side"}, first.Flags()...)...); image != side+"\n" {
			t.Errorf("side is %q, want %s", image, side)
		}
	})
	t.Run("a cluster boots from it", func(t *testing.T) {
		bootsFrom(t, built, "--pull-secret", first.PullSecret, "--additional-trust-bundle", first.CA)
	})

	stick := "oci:" + filepath.Join(t.TempDir(), "stick")
	h.OK(t, append([]string{"release", "mirror", "--from", built, "--to", stick, "--hangar-image=false"}, first.Flags()...)...)
	first.Stop()
	asked := first.CountVisitors(t)
	mirror := h.Run(t, append([]string{"release", "mirror", "--from", stick, "--to", second.Host + "/inside"}, second.Flags()...)...)
	sets := WriteFile(t, "mirrors.yaml", mirror.OK(t))
	_, digest, _ := strings.Cut(built, "@")
	Contains(t, mirror.Stderr, second.Host+"/inside@"+digest, second.Host+"/inside/hangar:")

	h.OK(t, append([]string{"up", "--idms-file", sets}, second.Flags()...)...)
	c := cluster{h, "clusters", "inside"}
	// Even the release's old name leads to the mirror.
	c.hangar(t, "create", "cluster", "--wait", "--release-image", built, "--node-pool-replicas=1").OK(t)
	c.guest(t).OK(t, "get", "namespaces")
	if n := asked.Load(); n != 0 {
		t.Errorf("the first registry was asked %d times", n)
	}
}

func TestImagesMadeFromProgramsNeedNothingOfTheHost(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("chroot needs root")
	}
	h, layout, root := suite.New(t), t.TempDir(), t.TempDir()
	h.OK(t, "release", "build", "--name=1.0.0", "--to=oci:"+layout, "--program", h.Binary, "--program", filepath.Join(KubernetesDir(t, Kubernetes), "kube-scheduler"), "--program=/bin/ls")
	for _, tc := range []struct{ program, argument, want string }{{"hangar", "version", "etcd 3."}, {"kube-scheduler", "--version", Kubernetes}, {"ls", "/usr/local/bin", "ls"}} {
		_, digest, _ := strings.Cut(strings.TrimSpace(h.OK(t, "release", "info", "oci:"+layout, "--image-for", tc.program)), "@sha256:")
		var manifest struct{ Layers []struct{ Digest string } }
		Check(t, json.Unmarshal(Must(os.ReadFile(filepath.Join(layout, "blobs/sha256", digest)))(t), &manifest))
		dir := filepath.Join(root, tc.program)
		Check(t, os.Mkdir(dir, 0o755))
		Run(t, Command(t, "tar", "-C", dir, "-xzf", filepath.Join(layout, "blobs", strings.Replace(manifest.Layers[0].Digest, ":", "/", 1)))).OK(t)
		inside := Command(t, "/usr/local/bin/"+tc.program, tc.argument)
		inside.Env, inside.SysProcAttr = []string{"LD_LIBRARY_PATH=/usr/local/lib"}, &syscall.SysProcAttr{Chroot: dir, Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		Contains(t, Run(t, inside).OK(t), tc.want)
	}
}

func TestTheBuiltinReleaseCrossesAnAirGap(t *testing.T) {
	Long(t)
	t.Parallel()
	h, upstream, inside := suite.New(t), StartQuickRegistry(t), StartRegistry(t)
	for path, program := range Hyperkube(t, OlderKubernetes) {
		Push(t, upstream+"/"+filepath.Base(path)+":v"+OlderKubernetes, Image(t, runtime.GOARCH, Layer{path: program}))
	}
	for _, name := range append(slices.Collect(maps.Values(addons.Images(OlderKubernetes))), "kube-proxy:v"+OlderKubernetes, "pause:"+addons.PauseTag) {
		Push(t, upstream+"/"+name, Image(t, runtime.GOARCH))
	}
	stick := "oci:" + t.TempDir()
	h.OK(t, "release", "mirror", "builtin:"+OlderKubernetes, "--to", stick, "--registry-overrides=registry.k8s.io="+upstream, "--hangar-image=false")
	sets := h.OK(t, append([]string{"release", "mirror", stick, "--to", inside.Host + "/k8s", "--hangar-image=false"}, inside.Flags()...)...)
	if Contains(t, sets, "ImageTagMirrorSet"); strings.Count(sets, "NeverContactSource") != 9 {
		t.Fatalf("these would let the real registry be asked:\n%s", sets)
	}
	h.Env = []string{"PATH=/nowhere"}
	up := h.Run(t, append([]string{"up", "--cluster=demo", "--kubernetes-version", OlderKubernetes, "--idms-file", WriteFile(t, "mirrors.yaml", sets)}, inside.Flags()...)...)
	up.OK(t)
	Contains(t, up.Stderr, "from "+inside.Host+"/k8s/kube-apiserver", "from the Kubernetes project's images")
	h.Management().OK(t, "scale", "nodepool/demo", "-n=clusters", "--replicas=1")
	h.AwaitPool(t, "clusters", "demo", v1beta1.ValidGeneratedPayload, metav1.ConditionTrue, "a kubelet from the Kubernetes project's images")
}

func TestInfoAgreesWithOC(t *testing.T) {
	t.Parallel()
	h, registry := suite.New(t), StartRegistry(t)
	for _, dir := range Data(t, "image-references/*") {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			image := ReleaseFromFolder(t, dir)
			for form, artifact := range map[string]Artifact{"image": image, "index": Index(t, types.OCIImageIndex, image, Image(t, "s390x"))} {
				registry.Push(t, "release:"+form, artifact)
				name := registry.Host + "/release:" + form
				oc, hangar := registry.OC(t, "info", "-o=json", name), h.Run(t, append([]string{"release", "info", "-o=json", name}, registry.Flags()...)...)
				if oc.Code != 0 {
					Contains(t, oc.Stderr, "image-references")
					hangar.Fails(t, "is not a release")
					continue
				}
				theirs, ours := decode(t, oc.Stdout), decode(t, hangar.OK(t))
				if architectures, _ := ours["architectures"].([]any); !slices.Contains(architectures, any(runtime.GOARCH)) {
					t.Errorf("architectures: %v", ours["architectures"])
				}
				delete(ours, "architectures")
				if diff := cmp.Diff(theirs, ours); diff != "" {
					t.Errorf("%s (-oc +hangar):\n%s", form, diff)
				}
			}
		})
	}
	old := registry.Push(t, "release:old", ReleaseFromFolder(t, Data(t, "image-references/ocp-4.10")[0]))
	now := registry.Push(t, "release:new", ReleaseFromFolder(t, Data(t, "image-references/ocp-4.12")[0]))
	changes := []string{"release", "info", now, "--changes-from", old}
	Contains(t, h.OK(t, slices.Concat(changes, registry.Flags())...), "1.22.1 -> 1.25.4", "added image", "removed manifest")
	theirs, _ := decode(t, registry.OC(t, "info", now, "--changes-from", old, "-o=json").OK(t))["changedImages"].(map[string]any)
	ours, _ := decode(t, h.OK(t, slices.Concat(changes, []string{"-o=json"}, registry.Flags())...))["changedImages"].(map[string]any)
	if len(ours) != len(theirs) || len(ours) == 0 {
		t.Errorf("oc finds %d changed images, and hangar %d", len(theirs), len(ours))
	}
}

func TestEachMirrorsFailureIsToldApart(t *testing.T) {
	t.Parallel()
	h, good, locked, stranger := suite.New(t), StartRegistry(t), StartRegistry(t), StartRegistry(t)
	image := Image(t, runtime.GOARCH, Layer{"release-manifests/image-references": References("1.0.0", nil)})
	_, digest, _ := strings.Cut(good.Push(t, "spoiled:1", image), "@sha256:")
	stored := filepath.Join(good.Storage, "docker/registry/v2/blobs/sha256", digest[:2], digest, "data")
	Check(t, os.WriteFile(stored, append(Must(os.ReadFile(stored))(t), ' '), 0o600))
	closed := fmt.Sprint("127.0.0.1:", FreePort(t))
	mirrors := WriteFile(t, "mirrors.yaml", fmt.Sprintf("{apiVersion: operator.openshift.io/v1alpha1, kind: ImageContentSourcePolicy, spec: {repositoryDigestMirrors: [{source: %q, mirrors: [%q, %q, %q, %q]}]}}",
		closed+"/release", locked.Host+"/release", good.Host+"/absent", stranger.Host+"/release", good.Host+"/spoiled"))
	trust := WriteFile(t, "ca.crt", slices.Concat(Must(os.ReadFile(good.CA))(t), Must(os.ReadFile(locked.CA))(t)))
	h.Run(t, "release", "info", closed+"/release@sha256:"+digest, "--icsp-file", mirrors, "-a", good.PullSecret, "--certificate-authority", trust).Fails(t,
		locked.Host+"/release: unauthorized", good.Host+"/absent: not found", stranger.Host+"/release: bad certificate", good.Host+"/spoiled: digest mismatch", closed+"/release: unreachable")
}

func TestProxiesAndPlainHTTP(t *testing.T) {
	t.Parallel()
	// The registry is its own proxy, and the only way to a host that has no address.
	h, proxy := suite.New(t), StartQuickRegistry(t)
	Push(t, proxy+"/release:1", Image(t, runtime.GOARCH, Layer{"release-manifests/image-references": References("1.2.3", nil)}))
	h.Env = append(h.Env, "HTTP_PROXY=http://"+proxy, "HTTPS_PROXY=http://"+proxy)
	h.Run(t, "release", "info", "registry.invalid/release:1").Fails(t, "unreachable")
	Contains(t, h.OK(t, "release", "info", "registry.invalid/release:1", "--insecure"), "1.2.3")
}
