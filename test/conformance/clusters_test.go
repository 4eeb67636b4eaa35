package conformance

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/hangar-project/hangar/internal/release"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

func (r run) hangar(t *testing.T) *Hangar {
	h := suite.New(t)
	h.Env = append(h.Env, PathOf(t, r.version)+":"+filepath.Dir(Program(t, "coredns")))
	return h
}

func (r run) onLabMachines(t *testing.T) Kubectl {
	h := r.hangar(t)
	mirror := lab.StartMirror(t, h, r.version)
	h.OK(t, "up", "--bind-address", lab.Host)
	return r.withWorkers(t, h, mirror)
}

// onKubernetes has the control plane's three replicas run as pods.
func (r run) onKubernetes(t *testing.T) Kubectl {
	pods := lab.StartManagement(t, suite)
	h := r.hangar(t)
	h.Kubeconfig = pods.Kubeconfig
	h.Env = append(h.Env, "KUBECONFIG="+pods.Kubeconfig)
	pods.AddKubeProxy(t, h, r.version)
	for _, name := range append(release.ControlPlanePrograms(), release.Kubelet) {
		pods.Build(t, h, []string{filepath.Join(KubernetesDir(t, r.version), name)}, "k8s/"+name+":v"+r.version)
	}
	image := pods.Host + "/hangar:conformance"
	h.OK(t, append([]string{"install", "image", "--to", image}, pods.Flags()...)...)
	h.OK(t, append([]string{
		"install", "--wait", "--image", image, "--registry-overrides=registry.k8s.io=" + pods.Host + "/k8s",
		"--external-api-server-address", pods.Nodes[0].Address,
	}, pods.Flags()...)...)
	return r.withWorkers(t, h, pods.Mirror, "--control-plane-availability-policy=HighlyAvailable")
}

// withWorkers creates the cluster. One of its machines uses Hangar's own CNI plugin.
func (r run) withWorkers(t *testing.T, h *Hangar, mirror lab.Mirror, flags ...string) Kubectl {
	for name, image := range r.images(t) {
		mirror.Push(t, "k8s/"+strings.TrimPrefix(name, upstream), image)
	}
	h.OK(t, slices.Concat([]string{"create", "cluster", "demo", "--wait", "--kubernetes-version", r.version}, flags, mirror.ClusterFlags())...)
	guest := h.Guest(t, "demo")
	lab.TuneKubeProxy(t, guest)
	lab.Configure(t, h.Management(), "clusters", "demo", mirror.PoolConfig())
	userData := h.OK(t, "create", "ignition", "--nodepool=demo")
	for _, m := range []*lab.Machine{lab.Add(t, suite, 3), lab.Add(t, suite, 4, lab.Bare)} {
		defer m.Join(t, h.Binary, userData)()
	}
	return guest
}

func (r run) onLocalNodes(t *testing.T) Kubectl {
	h := r.hangar(t)
	h.OK(t, "up", "--cluster=demo", "--nodes=2")
	images := map[name.Reference]v1.Image{}
	for text, image := range r.images(t) {
		images[Must(name.NewTag(text))(t)] = image
	}
	archive := filepath.Join(t.TempDir(), "images.tar")
	Check(t, tarball.MultiRefWriteToFile(archive, images))
	h.OK(t, "image", "load", archive)
	return h.Guest(t, "demo")
}
