package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/release"
	. "github.com/hangar-project/hangar/test/framework"
)

const root = "../../.."

// playOpenShift gives the management side a release of its own, which only its mirror set leads to.
func playOpenShift(t *testing.T, env *controllertest.Env) (image string) {
	registry := StartQuickRegistry(t)
	push := func(name string, artifact Artifact) string {
		return strings.Replace(Push(t, registry+"/"+name+":1", artifact), registry, "hub.invalid", 1)
	}
	hyperkube := push(release.Hyperkube,
		Image(t, runtime.GOARCH, controllertest.Binaries(Kubernetes, release.ControlPlanePrograms()...)))
	files := Layer{release.ReferencesFile: References("8.0.0", map[string]string{release.Hyperkube: hyperkube})}
	image = push("release", Index(t, types.DockerManifestList, Image(t, "s390x", files), Image(t, runtime.GOARCH, files)))

	env.ServeOpenShiftKind(t, "ClusterVersion", "clusterversions")
	env.ServeOpenShiftKind(t, "ImageDigestMirrorSet", "imagedigestmirrorsets")
	env.CreateYAML(t, fmt.Sprintf("{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, "+
		"status: {desired: {image: %q}}}", image))
	env.CreateYAML(t, fmt.Sprintf("{apiVersion: config.openshift.io/v1, kind: ImageDigestMirrorSet, metadata: {name: a}, "+
		"spec: {imageDigestMirrors: [{source: hub.invalid, mirrors: [%q], mirrorSourcePolicy: NeverContactSource}]}}",
		registry))
	return image
}

func TestTheExampleOnAnOpenShiftManagementCluster(t *testing.T) {
	env, h := start(t)
	own := playOpenShift(t, env)
	example := t.TempDir()
	for _, name := range []string{"kustomization.yaml", "cluster.yaml"} {
		content := Must(os.ReadFile(filepath.Join(root, "config/examples", name)))(t)
		Check(t, os.WriteFile(filepath.Join(example, name), content, 0o600))
	}
	runMake := func(target string) string {
		cmd := Command(t, "/bin/sh", "-c", `exec make -s "$@"`, "make", "-C", Must(filepath.Abs(root))(t), target,
			"EXAMPLE="+example, "KUBECTL="+Program(t, "kubectl"),
			"PULL_SECRET="+WriteFile(t, "pull", PullSecret("a.invalid", "a", "b")))
		cmd.Env = append(slices.Clone(userEnvironment), "KUBECONFIG="+h.Home.Kubeconfig(), "KUBECACHEDIR="+t.TempDir())
		return Run(t, cmd).OK(t)
	}
	Contains(t, h.OK(t, "check", "-f", WriteFile(t, "example.yaml", runMake("example-cluster"))), "no problem in 3 objects")
	runMake("install-example-cluster")

	short := env.Handle(t, "OpenShiftCluster", "example")
	c := cluster(t, env, "example")
	short.Await(t, v1beta1.Available, controllertest.True)
	hc := c.Get(t)
	if hc.Spec.Release.Image != own || hc.Status.PayloadArch != "Multi" || hc.Spec.SSHKey.Name != "example-ssh-key" {
		t.Errorf("the HostedCluster has release %s, architecture %s and key %s",
			hc.Spec.Release.Image, hc.Status.PayloadArch, hc.Spec.SSHKey.Name)
	}

	h.Management().OK(t, "scale", "-n", c.Namespace, "nodepool/example", "--replicas=2")
	short.Patch(t, "{release: {channel: fast}}")
	controllertest.Eventually(t, func() error {
		if channel := c.Get(t).Spec.Channel; channel != "fast" {
			return fmt.Errorf("the channel is %q", channel)
		}
		return nil
	})
	c.Ready(t)
	if replicas := *h.Pool(t, c.Namespace, c.Name).Spec.Replicas; replicas != 2 {
		t.Errorf("the pool was scaled back to %d", replicas)
	}

	h.Run(t, "destroy", "cluster", "example").Fails(t, "kubectl delete openshiftcluster")
	short.Delete(t)
	if left := env.Names(t, c.Namespace, "HostedCluster", "NodePool"); len(left) > 0 {
		t.Errorf("left %s", left)
	}
}
