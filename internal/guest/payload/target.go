// Package payload keeps a release's manifests, and Hangar's own objects, applied in a hosted cluster. It follows the
// rules of OpenShift's cluster-version-operator, from the management side.
package payload

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// A Target is what a cluster's payload should be.
type Target struct {
	// ID is the control plane's.
	ID     string
	Config *rest.Config `json:"-"`

	Release v1beta1.ReleaseVersion
	// Payload is the SHA-256 under which the release's manifests are stored, or "".
	Payload string
	// Builtin is the version of a built-in release, whose manifests are those of the running binary.
	Builtin  string
	Selector manifests.Selector

	ClusterID, Channel string
	Networks           clusterspec.Networks
	// Published is the API server's URL for its users, and PublishedCA what they trust there.
	Published, PublishedCA string
	// KubeletCA is empty unless an add-on needs it.
	KubeletCA string
	// OLM says that the control plane runs it.
	OLM bool
	// OpenShift is nil for plain Kubernetes.
	OpenShift *openshift.Guest
}

// TargetOf is that of a cluster that is committed to a release.
func TargetOf(c plan.Cluster, running v1beta1.RunningRelease) Target {
	spec, pinned := c.Spec, running.Release
	known := pinned.Capabilities
	version, builtin := strings.CutPrefix(pinned.Image, release.BuiltinPrefix)
	if builtin {
		known = addons.Capabilities() // this binary may have more than the one that pinned the release
	}
	target := Target{
		ID:        spec.Hangar.ID,
		Config:    c.OperatorConfig(),
		Release:   running.Named(),
		Payload:   pinned.Payload,
		Selector:  clusterspec.ManifestSelector(&spec.ClusterSettings, &spec.Hangar.HangarSpec, pinned.Version, known),
		ClusterID: spec.ClusterID,
		Channel:   spec.Channel,
		Networks:  clusterspec.ParseNetworks(spec.Networking),
		OLM:       c.RunsOLM(),
		OpenShift: distro.Of(spec.Hangar.Release).GuestObjects(c),
	}
	if builtin {
		target.Builtin = version
	}
	if address, published := c.Topology.Published[plan.APIPort()]; published {
		target.Published, target.PublishedCA = "https://"+address.String(), string(c.TrustFor(address.Host))
	}
	if slices.Contains(target.Selector.Capabilities, addons.MetricsServer) {
		target.KubeletCA = string(c.PKI.Trust(pki.KubeletServingCA))
	}
	return target
}

// NamesCluster reports whether a new cluster gets a ClusterVersion, which is the only object that has its ID and channel.
func (t Target) NamesCluster() bool {
	return t.Builtin == "" || slices.Contains(t.Selector.Capabilities, addons.ClusterVersion)
}

// A Report is how far a payload is. The management side stores it and hands it back, since what the guest holds is
// its tenant's to change.
type Report struct {
	Version v1beta1.VersionStatus
	Payload v1beta1.PayloadStatus
	// Conditions have the HostedCluster's names.
	Conditions []metav1.Condition
	// Operators are those that are not Available.
	Operators []v1beta1.OperatorStatus
	// Observed has the fields that the control plane follows.
	Observed map[string]json.RawMessage
}

// StoredReport puts one together from its stored parts, and from those of a control plane's conditions that are its own.
func StoredReport(version *v1beta1.VersionStatus, status v1beta1.PayloadStatus, conditions []metav1.Condition) Report {
	r := Report{Payload: status}
	if version != nil {
		r.Version = *version
	}
	for _, c := range conditions {
		if strings.HasPrefix(c.Type, ConditionPrefix) || c.Type == v1beta1.AddOnsHealthy {
			r.Conditions = append(r.Conditions, c)
		}
	}
	return r
}

func (r Report) clone() Report {
	return Report{
		Version:    *r.Version.DeepCopy(),
		Payload:    *r.Payload.DeepCopy(),
		Conditions: slices.Clone(r.Conditions),
		Operators:  slices.Clone(r.Operators),
		Observed:   maps.Clone(r.Observed),
	}
}
