// Package resolve derives objects from one another: a HostedControlPlane from a HostedCluster and its pinned release,
// and a HostedCluster from the short form. It is pure.
package resolve

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/uuid"
	apiruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
	"github.com/hangar-project/hangar/internal/release/pin"
)

// FillIDs generates clusterID and infraID where the user left them out, or takes those of the control plane that the
// cluster had before, which may be nil. A backup brings its own clusterID.
func FillIDs(hc *v1beta1.HostedCluster, before *v1beta1.HostedControlPlaneSpec) {
	spec := &hc.Spec
	if before != nil {
		spec.ClusterID = cmp.Or(spec.ClusterID, before.ClusterID)
		spec.InfraID = cmp.Or(spec.InfraID, before.InfraID)
	}
	if spec.ClusterID == "" && spec.Hangar.RestoreFrom == nil {
		spec.ClusterID = uuid.NewString()
	}
	if spec.InfraID == "" {
		name := fmt.Sprintf("%.21s", strings.ReplaceAll(hc.Name, ".", "-"))
		spec.InfraID = strings.TrimRight(name, "-") + "-" + uuid.NewString()[:5]
	}
}

// Domain is a cluster's full DNS domain, or "". managementDomain is the base domain of the
// management cluster, if that has one.
func Domain(hc *v1beta1.HostedCluster, managementDomain string) string {
	dns := hc.Spec.DNS
	prefix, base := hc.Name, dns.BaseDomain
	if dns.BaseDomainPrefix != nil {
		prefix = *dns.BaseDomainPrefix
	}
	switch {
	case base == "" && managementDomain == "":
		return ""
	case base == "":
		base = hc.Name + "." + managementDomain
		if dns.BaseDomainPrefix == nil {
			prefix = ""
		}
	}
	return strings.TrimPrefix(prefix+"."+base, ".")
}

// ControlPlane assembles the spec of a cluster's HostedControlPlane.
func ControlPlane(
	hc *v1beta1.HostedCluster, pinned v1beta1.PinnedRelease, signIn signin.Config,
	inputsDigest, managementDomain string,
) v1beta1.HostedControlPlaneSpec {
	spec := v1beta1.HostedControlPlaneSpec{
		ReleaseImage:    hc.Spec.Release.Image,
		ClusterSettings: *hc.Spec.ClusterSettings.DeepCopy(),
		Hangar: v1beta1.ControlPlaneHangarSpec{
			HangarSpec:   *hc.Spec.Hangar.DeepCopy(),
			ID:           hc.Status.Hangar.ID,
			Release:      pinned,
			Domain:       Domain(hc, managementDomain),
			InputsDigest: inputsDigest,
			RestartDate:  hc.Annotations[v1beta1.RestartDateAnnotation],
		},
	}
	runWith(&spec, signIn)
	distro.Of(pinned).Default(&spec)
	if spec.DNS.BaseDomain == "" && managementDomain != "" {
		spec.DNS.BaseDomain = hc.Name + "." + managementDomain
	}
	return spec
}

// Clone is the spec of a clone of a cluster that has run: the same settings, and nothing that is that one's alone.
func Clone(original *v1beta1.HostedCluster) v1beta1.HostedClusterSpec {
	spec := *original.Spec.DeepCopy()
	if running := original.Status.Hangar.Running; running != nil {
		spec.Release.Image = cmp.Or(running.ReleaseImage, spec.Release.Image)
	}
	DropIdentity(&spec)
	spec.PausedUntil, spec.Services, spec.KubeAPIServerDNSName = "", nil, ""
	own := &spec.Hangar
	own.Power, own.Backup, own.DeletionPolicy, own.TTL = v1beta1.PowerRequest{}, nil, "", nil
	own.RestoreFrom, own.CloneFrom = nil, original.Name
	return spec
}

// DropIdentity takes the original's IDs and keys out of a copy's spec. The operator makes new ones.
func DropIdentity(spec *v1beta1.HostedClusterSpec) {
	spec.ClusterID, spec.InfraID = "", ""
	spec.ServiceAccountSigningKey, spec.SecretEncryption = nil, nil
}

// ManagementDomain recovers, from a spec that ControlPlane made, the management domain that it was
// given. A cluster keeps the domain that it was born with.
func ManagementDomain(hc *v1beta1.HostedCluster, spec *v1beta1.HostedControlPlaneSpec) string {
	return strings.TrimPrefix(spec.DNS.BaseDomain, hc.Name+".")
}

// PayloadArch is a release's architecture as status.payloadArch spells it, or "".
func PayloadArch(architectures []string) string {
	var known []string
	for _, a := range architectures {
		if a == "amd64" || a == "arm64" || a == "ppc64le" || a == "s390x" {
			known = append(known, strings.ToUpper(a))
		}
	}
	if len(known) > 1 {
		return "Multi"
	}
	return strings.Join(known, "")
}

// runWith makes a control plane's configuration.oauth the one that was last valid, so that a backup has what works.
func runWith(spec *v1beta1.HostedControlPlaneSpec, config signin.Config) {
	if !distro.Of(spec.Hangar.Release).UsesOAuth(&spec.ClusterSettings) || spec.Configuration == nil && config.Spec == nil {
		return
	}
	spec.Configuration = cmp.Or(spec.Configuration, &v1beta1.ClusterConfiguration{})
	spec.Configuration.OAuth = nil
	if config.Spec != nil {
		spec.Configuration.OAuth = &apiruntime.RawExtension{Raw: config.Spec}
	}
}

// NewRequest asks for a cluster's release, with its credentials and mirrors.
func NewRequest(hc *v1beta1.HostedCluster, in references.Inputs) pin.Request {
	return pin.Request{
		Image:       hc.Spec.Release.Image,
		PullSecret:  in.PullSecret,
		TrustBundle: in.TrustBundle,
		Mirrors:     clusterspec.Mirrors(&hc.Spec.ClusterSettings),
	}
}
