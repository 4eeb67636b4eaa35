package resolve

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

func storedPayload(sha256 string) v1beta1.Program {
	return v1beta1.Program{Name: "payload", SHA256: sha256}
}

// readPayload refuses a release of which one manifest is wrong.
func readPayload(rel *release.Release) (manifests.Files, manifests.Manifests, error) {
	files, err := manifests.Render(rel, manifests.HostedProfile)
	if err != nil {
		return nil, nil, err
	}
	manifests, err := files.Parse()
	return files, manifests, err
}

// keepPayload returns "" for a release with no manifests.
func (r *Resolver) keepPayload(ctx context.Context, files manifests.Files) (string, error) {
	packed, err := files.Pack()
	if err != nil || len(files) == 0 {
		return "", err
	}
	stored, err := r.Store.Add(storedPayload("").Name, bytes.NewReader(packed))
	if err == nil && r.Shelf != nil {
		err = r.Shelf.put(ctx, stored.SHA256, packed)
	}
	return stored.SHA256, err
}

// Payload reads the manifests that were kept when a release was pinned.
func (r *Resolver) Payload(ctx context.Context, sha256 string) (manifests.Manifests, error) {
	if sha256 == "" {
		return nil, nil
	}
	// The checksum may come from a backup, and becomes part of a path.
	if _, err := hex.DecodeString(sha256); err != nil {
		return nil, fmt.Errorf("the stored payload %.80q is not named by a checksum", sha256)
	}
	packed, err := os.ReadFile(r.Store.Path(storedPayload(sha256)))
	if errors.Is(err, fs.ErrNotExist) && r.Shelf != nil {
		packed, err = r.Shelf.get(ctx, sha256)
	}
	if err != nil {
		return nil, err
	}
	files, err := manifests.Unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("the stored payload %s: %w", sha256, err)
	}
	return files.Parse()
}

// Selector says which manifests of a release a spec asks for. known are the release's capabilities.
func Selector(spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec, version string, known []string) manifests.Selector {
	enabled, disabled := capabilities(spec, hangar)
	if BringsOwnNetwork(spec) {
		disabled = append(disabled, addons.PodNetwork)
	}
	parsed, _ := semver.ParseTolerant(version)
	s := manifests.Selector{Profile: manifests.HostedProfile, FeatureGates: FeatureGates(spec, hangar), Major: parsed.Major, Capabilities: manifests.Wanted(known, enabled, disabled)}
	if c := spec.Configuration; c != nil && c.FeatureGate != nil {
		s.FeatureSet = c.FeatureGate.FeatureSet
	}
	return s
}

func capabilities(spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec) (enabled, disabled []string) {
	join := func(own []string, hypershifts []v1beta1.Capability) []string {
		own = slices.Clone(own)
		for _, c := range hypershifts {
			own = append(own, string(c))
		}
		return own
	}
	return join(hangar.Capabilities.Enabled, spec.Capabilities.Enabled), join(hangar.Capabilities.Disabled, spec.Capabilities.Disabled)
}

func validateCapabilities(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	enabled, disabled := capabilities(&spec.ClusterSettings, &spec.Hangar)
	for _, name := range manifests.Union(spec.Hangar.Capabilities.Enabled, spec.Hangar.Capabilities.Disabled) {
		if slices.Contains(enabled, name) && slices.Contains(disabled, name) {
			found.Add("spec.hangar.capabilities", name+" is both enabled and disabled", "remove one")
		}
	}
}

// UnknownCapabilities lists the names under spec.hangar that a release does not know.
func UnknownCapabilities(asked v1beta1.ReleaseCapabilities, known []string) (found problem.List) {
	fix := "this release has no capabilities"
	if len(known) > 0 {
		fix = "it knows " + strings.Join(known, ", ")
	}
	for list, names := range [][]string{asked.Enabled, asked.Disabled} {
		for i, name := range names {
			if !slices.Contains(known, name) {
				found.Add(fmt.Sprintf("spec.hangar.capabilities.%s[%d]", []string{"enabled", "disabled"}[list], i), fmt.Sprintf("the release has no capability %q", name), fix)
			}
		}
	}
	return found
}

// ProvidesPodNetwork reports whether a control plane's nodes run Hangar's own pod network.
func ProvidesPodNetwork(hcp *v1beta1.HostedControlPlane) bool {
	spec, known := &hcp.Spec, hcp.Spec.Hangar.Release.Capabilities
	if running := hcp.Status.Hangar.Running; running != nil {
		known = running.Release.Capabilities
	}
	on := manifests.Union(Selector(&spec.ClusterSettings, &spec.Hangar.HangarSpec, "", known).Capabilities, hcp.Status.Hangar.Payload.EnabledCapabilities)
	return slices.Contains(on, addons.PodNetwork) && !BringsOwnNetwork(&spec.ClusterSettings)
}
