package pin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
)

const (
	kubelet           = release.Kubelet
	upstreamDownloads = "https://dl.k8s.io"
)

// workerRelease finds where a release's kubelet comes from: its own component, or else upstream at its version.
func workerRelease(rel *release.Release, named string) (v1beta1.WorkerRelease, error) {
	found := v1beta1.WorkerRelease{
		ReleaseImage:      named,
		Image:             rel.Pinned(),
		Version:           rel.Version,
		KubernetesVersion: rel.KubernetesVersion(),
		OpenShift:         rel.IsOpenShift(),
	}
	if component, err := rel.Provider(kubelet); err == nil {
		// The repository is left out, so that moving a release to another registry changes no node.
		found.KubeletImage = component.Image[strings.LastIndex(component.Image, "@")+1:]
		found.KubernetesVersion = cmp.Or(component.KubernetesVersion(), found.KubernetesVersion)
	} else if found.KubernetesVersion == "" {
		return found, fmt.Errorf("release %s has no kubelet, and does not say which Kubernetes it holds\n"+
			"  build it with --program kubelet", rel.Version)
	}
	return found, nil
}

// Kubelet stores the kubelet of a pool's release. Once it has, it needs no registry.
func (r *Resolver) Kubelet(
	ctx context.Context, request Request, of v1beta1.WorkerRelease, architecture string, progress Progress,
) (v1beta1.Program, error) {
	key := kubeletKey(of, architecture)
	if p, ok := r.Store.Recall(key); ok {
		return p, nil
	}
	if of.KubeletImage == "" {
		p, err := r.upstreamNodeProgram(ctx, request, kubelet, of.KubernetesVersion, architecture, progress)
		if err != nil || p.Source == ownMirrors {
			return p, err
		}
		return p, r.Store.Remember(key, p)
	}
	request.Image = of.Image
	programs, err := r.kubeletOfImage(ctx, request, wantedOnNodes(kubelet, of.KubernetesVersion, architecture), progress)
	if err != nil {
		return v1beta1.Program{}, err
	}
	if !strings.HasPrefix(of.KubeletImage, "sha256:") && r.imageSource(request) == ownMirrors {
		return programs[0], nil
	}
	return programs[0], r.Store.Remember(key, programs[0])
}

func kubeletKey(of v1beta1.WorkerRelease, architecture string) string {
	return strings.Join([]string{of.Image, kubelet, architecture}, " ")
}

// StoredForWorkers lists what the store has for the pools of a release.
func (r *Resolver) StoredForWorkers(of v1beta1.WorkerRelease, architecture string) []v1beta1.Program {
	kubelet, _ := r.Store.Recall(kubeletKey(of, cmp.Or(architecture, r.Architecture)))
	kept, tools, _ := r.recallMachineConfigTools(of.Image)
	return append(tools.Release.Programs, kubelet, kept)
}

// wantedOnNodes is a binary that only the workers have to be able to run.
func wantedOnNodes(name, version, architecture string) wanted {
	return wanted{
		programs:     []string{name},
		architecture: architecture,
		where:        "the pool",
		condaPackage: "kubernetes-node",
		version:      func(context.Context, string) (string, error) { return version, nil },
	}
}

func (r *Resolver) upstreamNodeProgram(
	ctx context.Context, request Request, name, version, architecture string, progress Progress,
) (v1beta1.Program, error) {
	want := wantedOnNodes(name, version, architecture)
	mirrors := source{r.imageSource(request), func() ([]v1beta1.Program, error) {
		return r.fromMirrors(ctx, request, release.UpstreamComponent(name, version), want, progress)
	}}
	downloads := source{"the Kubernetes project's downloads", func() ([]v1beta1.Program, error) {
		return r.downloadProgram(ctx, name, version, architecture, progress)
	}}
	programs, err := r.upstreamPrograms(ctx, want, version, progress, mirrors, downloads)
	if err != nil {
		return v1beta1.Program{}, err
	}
	return programs[0], nil
}

// fromMirrors asks only the mirrors of a component's image, as in an air gap.
func (r *Resolver) fromMirrors(
	ctx context.Context, request Request, component release.Component, want wanted, progress Progress,
) (programs []v1beta1.Program, _ error) {
	upstream, err := registry.ParseRef(component.Image)
	if err != nil {
		return nil, err
	}
	client, err := r.client(ctx, request)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	err = errors.New("no mirror is set for " + upstream.Name())
	for _, mirror := range client.MirrorsOf(upstream) {
		component.Image = mirror.String()
		programs, err = r.imagePrograms(ctx, client, &release.Release{Components: []release.Component{component}}, want, progress)
		if err == nil {
			break
		}
	}
	return programs, err
}

// Agent stores the node agent for the workers of an architecture.
func (r *Resolver) Agent(architecture string) (v1beta1.Program, error) {
	if architecture == r.Architecture {
		return r.Self, nil
	}
	path, err := release.FindAgent(architecture)
	if err != nil {
		return v1beta1.Program{}, err
	}
	return r.Store.AddFile("hangar-"+architecture, path)
}

func (r *Resolver) kubeletOfImage(
	ctx context.Context, request Request, want wanted, progress Progress,
) ([]v1beta1.Program, error) {
	client, rel, err := r.open(ctx, request, release.Description)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return r.imagePrograms(ctx, client, rel, want, progress)
}

// downloadProgram is the last resort, since upstream has no image with a kubelet.
func (r *Resolver) downloadProgram(
	ctx context.Context, name, version, architecture string, progress Progress,
) ([]v1beta1.Program, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	address := fmt.Sprintf("%s/release/v%s/bin/linux/%s/%s",
		cmp.Or(r.downloads, upstreamDownloads), url.PathEscape(version), architecture, name)
	progress("fetching " + address)
	var sum []byte
	var p v1beta1.Program
	err := download(ctx, address+".sha256", func(body io.Reader) (err error) {
		sum, err = io.ReadAll(io.LimitReader(body, 64))
		return err
	})
	if err == nil {
		err = download(ctx, address, func(body io.Reader) (err error) {
			p, err = r.Store.Add(name, body)
			return err
		})
	}
	p.Version = version
	if err == nil && p.SHA256 != string(sum) {
		err = fmt.Errorf("%s does not have the published checksum", address)
	}
	return []v1beta1.Program{p}, err
}

func download(ctx context.Context, address string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", address, response.Status)
	}
	return read(response.Body)
}
