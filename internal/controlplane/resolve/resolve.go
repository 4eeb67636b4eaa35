// Package resolve turns a HostedCluster into a HostedControlPlane: it validates, reads what the spec
// names, and pins every program. It is the only step that talks to a registry.
package resolve

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
)

// ID is the ID of a cluster's control plane. It comes from the UID, which is random and immutable,
// so that a step that is killed and run again arrives at the same one. A cluster that took a standby has that one's.
func ID(hc *v1beta1.HostedCluster) string {
	if id := hc.Status.Hangar.Standby; id != "" {
		return id
	}
	sum := sha256.Sum256([]byte(hc.UID))
	return hex.EncodeToString(sum[:6])
}

// FillIDs generates clusterID and infraID where the user left them out. A backup brings its own clusterID.
func FillIDs(hc *v1beta1.HostedCluster) {
	if hc.Spec.ClusterID == "" && hc.Spec.Hangar.RestoreFrom == nil {
		hc.Spec.ClusterID = uuid.NewHash(sha256.New(), uuid.Nil, []byte(hc.UID), 4).String()
	}
	if hc.Spec.InfraID == "" {
		name := fmt.Sprintf("%.21s", strings.ReplaceAll(hc.Name, ".", "-"))
		hc.Spec.InfraID = strings.TrimRight(name, "-") + "-" + ID(hc)[:5]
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
		if base = hc.Name + "." + managementDomain; dns.BaseDomainPrefix == nil {
			prefix = ""
		}
	}
	return strings.TrimPrefix(prefix+"."+base, ".")
}

// ControlPlane assembles the spec of a cluster's HostedControlPlane.
func ControlPlane(hc *v1beta1.HostedCluster, pinned v1beta1.PinnedRelease, signIn signin.Config, inputsDigest, managementDomain string) v1beta1.HostedControlPlaneSpec {
	spec := v1beta1.HostedControlPlaneSpec{
		ReleaseImage:    hc.Spec.Release.Image,
		ClusterSettings: *hc.Spec.ClusterSettings.DeepCopy(),
		Hangar: v1beta1.ControlPlaneHangarSpec{
			HangarSpec:   *hc.Spec.Hangar.DeepCopy(),
			ID:           ID(hc),
			Release:      pinned,
			Domain:       Domain(hc, managementDomain),
			InputsDigest: inputsDigest,
			RestartDate:  hc.Annotations[v1beta1.RestartDateAnnotation],
		},
	}
	runWith(&spec, signIn)
	if spec.DNS.BaseDomain == "" && managementDomain != "" {
		spec.DNS.BaseDomain = hc.Name + "." + managementDomain
	}
	return spec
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
