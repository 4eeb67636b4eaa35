package resolve

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
	"github.com/hangar-project/hangar/internal/release/store"
)

// errUpstreamAPIServer refuses a release in which a token's scopes would limit nothing.
func errUpstreamAPIServer(where string) error {
	return fmt.Errorf("the release pairs OpenShift's API servers and OAuth with the upstream kube-apiserver in component %s, which enforces neither token scopes nor security context constraints\n  use OpenShift's kube-apiserver, as the component %s",
		where, release.Hyperkube)
}

// checkOpenShift finds what can be seen of that from a release's description.
func checkOpenShift(rel *release.Release) error {
	if c, err := rel.Provider(v1beta1.KubeAPIServer); err == nil && rel.IsOpenShift() && c.Name != release.Hyperkube {
		return errUpstreamAPIServer(c.Name)
	}
	return nil
}

// programVersion proves that this host can run a program of a control plane, and says which version it is.
func programVersion(rel *release.Release) func(ctx context.Context, path string) (string, error) {
	return func(ctx context.Context, path string) (string, error) {
		if slices.Contains(release.ControlPlanePrograms(), filepath.Base(path)) {
			return store.KubernetesVersion(ctx, path)
		}
		ask := "--help"
		if slices.Contains(release.OLMPrograms(), filepath.Base(path)) {
			ask = "--version"
		}
		_, err := store.Try(ctx, path, ask)
		return rel.Version, err
	}
}

// checkAPIServer asks the program itself. As a pod, one that is not OpenShift's ends at its start over the same flag.
func (r *Resolver) checkAPIServer(ctx context.Context, pinned v1beta1.PinnedRelease) error {
	if r.Pods || !pinned.IsOpenShift() {
		return nil
	}
	_, err := store.Try(ctx, r.Store.Path(pinned.Program(v1beta1.KubeAPIServer)), "--openshift-config=", "--version")
	if err != nil && strings.Contains(err.Error(), "unknown flag") {
		return errUpstreamAPIServer(release.Hyperkube)
	}
	return err
}

// pinOpenShift adds what plans need to know of an OpenShift release beside its programs.
func pinOpenShift(rel *release.Release, all manifests.Manifests, pinned *v1beta1.PinnedRelease) error {
	if !rel.IsOpenShift() {
		return nil
	}
	version, _ := semver.ParseTolerant(rel.Version)
	pinned.FeatureSets = all.FeatureSets(version.Major)
	pinImages(rel, pinned, release.BuilderImage, release.DeployerImage, release.TunnelAgentImage)
	lacking := slices.DeleteFunc(openshift.NeededDefinitions(), func(name string) bool {
		_, ok := manifests.Selector{Profile: manifests.HostedProfile, Major: version.Major}.Foundation(all, manifests.DefinitionID(name))
		return ok
	})
	if len(lacking) > 0 {
		return fmt.Errorf("release %s lacks CRDs that OpenShift's control plane needs: %s\n  build it with the manifests of the component cluster-config-api", rel.Version, strings.Join(lacking, ", "))
	}
	return nil
}

// GatesOfSet returns the gates of one of a pinned release's feature sets, with a spec's own on top.
func GatesOfSet(sets map[string]string, set string, own map[string]bool) map[string]bool {
	gates := map[string]bool{}
	for pair := range strings.SplitSeq(cmp.Or(sets[set], sets[manifests.DefaultFeatureSet]), ",") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			gates[name] = value == "true"
		}
	}
	maps.Copy(gates, own)
	return gates
}

// Disabled lists the capabilities that a spec switches off, and that have never been on.
func Disabled(hcp *v1beta1.HostedControlPlane) []string {
	_, disabled := capabilities(&hcp.Spec.ClusterSettings, &hcp.Spec.Hangar.HangarSpec)
	return slices.DeleteFunc(disabled, func(name string) bool { return slices.Contains(hcp.Status.Hangar.Payload.EnabledCapabilities, name) })
}

// CheckAgainst lists the faults of a spec that show only once its release is known.
func CheckAgainst(spec *v1beta1.HostedClusterSpec, pinned v1beta1.PinnedRelease) problem.List {
	found := UnknownCapabilities(spec.Hangar.Capabilities, pinned.Capabilities)
	if pinned.IsOpenShift() {
		_, wrong := openshift.ReadSettings(spec.Configuration)
		found = append(found, wrong...)
	}
	for i, s := range spec.Services {
		if s.Service == v1beta1.OAuthServerService && UsesOAuth(&spec.ClusterSettings, pinned) {
			checkStrategy(i, s, &found)
		}
	}
	return found
}

// CheckSameKind refuses a move between releases whose control planes are made of other programs.
func CheckSameKind(from, to v1beta1.PinnedRelease) (found problem.List) {
	for _, name := range []string{v1beta1.OpenShiftAPIServer, v1beta1.OAuthServer} {
		if from.Has(name) != to.Has(name) {
			found.Add("spec.release.image", fmt.Sprintf("only one of the cluster's release, %s, and %s has %s", from.Version, to.Version, name),
				"name a release of the same kind, or create a new cluster")
			break
		}
	}
	return found
}
