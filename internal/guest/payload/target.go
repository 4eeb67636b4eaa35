// Package payload keeps a release's manifests, and Hangar's own objects, applied in a hosted cluster. It follows the
// rules of OpenShift's cluster-version-operator, from the management side.
package payload

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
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
	Networks           resolve.Networks
	// OLM says that the control plane runs it.
	OLM bool
	// OpenShift is nil for plain Kubernetes.
	OpenShift *openshift.Guest
}

// TargetOf is that of a cluster that is committed to a release.
func TargetOf(c plan.Cluster, running v1beta1.RunningRelease) Target {
	spec, pinned := c.Spec, running.Release
	target := Target{
		ID:        spec.Hangar.ID,
		Config:    c.OperatorConfig(),
		Release:   running.Named(),
		Payload:   pinned.Payload,
		Selector:  resolve.Selector(&spec.ClusterSettings, &spec.Hangar.HangarSpec, pinned.Version, resolve.Capabilities(pinned)),
		ClusterID: spec.ClusterID,
		Channel:   spec.Channel,
		Networks:  resolve.ParseNetworks(spec.Networking),
		OLM:       c.RunsOLM(),
		OpenShift: c.Guest(),
	}
	if version, builtin := strings.CutPrefix(pinned.Image, release.BuiltinPrefix); builtin {
		target.Builtin = version
	}
	return target
}

// A Report is how far a payload is. The management side stores it and hands it back, since what the guest holds is
// its tenant's to change.
type Report struct {
	Version v1beta1.VersionStatus
	Payload v1beta1.PayloadStatus
	// Conditions have the HostedCluster's names.
	Conditions []metav1.Condition
}

// ReportIn returns the one that a status has stored.
func ReportIn(status *v1beta1.ControlPlaneStatus) Report {
	r := Report{Payload: status.Hangar.Payload}
	if status.Version != nil {
		r.Version = *status.Version
	}
	for _, c := range status.Conditions {
		if strings.HasPrefix(c.Type, ConditionPrefix) || c.Type == v1beta1.AddOnsHealthy {
			r.Conditions = append(r.Conditions, c)
		}
	}
	return r.clone()
}

func (r Report) clone() Report {
	return Report{Version: *r.Version.DeepCopy(), Payload: *r.Payload.DeepCopy(), Conditions: slices.Clone(r.Conditions)}
}
