package v1beta1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HostedControlPlane is a HostedCluster with its defaults filled in and every binary pinned. Hangar writes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hcp;hcps
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=hangar"
// +kubebuilder:printcolumn:name="ID",type=string,JSONPath=`.spec.hangar.id`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.hangar.release.version`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].message`
type HostedControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The desired state of the control plane.
	// +required
	Spec HostedControlPlaneSpec `json:"spec"`
	// The observed state of the control plane.
	Status HostedControlPlaneStatus `json:"status,omitzero"`
}

// HostedControlPlaneList is a list of HostedControlPlanes.
//
// +kubebuilder:object:root=true
type HostedControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []HostedControlPlane `json:"items"`
}

// HostedControlPlaneSpec is all that is needed to run a control plane, with no registry.
type HostedControlPlaneSpec struct {
	// The release, as the HostedCluster names it.
	// +required
	ReleaseImage string `json:"releaseImage"`
	// What Hangar adds, and what it resolved.
	// +required
	Hangar ControlPlaneHangarSpec `json:"hangar"`

	ClusterSettings `json:",inline"`
}

// ControlPlaneHangarSpec holds the cluster's own Hangar settings and what was resolved from its spec.
type ControlPlaneHangarSpec struct {
	HangarSpec `json:",inline"`

	// Names the control plane in paths and certificates. Immutable.
	// +required
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^[a-z0-9]{8,32}$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="id is immutable"
	ID string `json:"id"`
	// The release, pinned.
	// +required
	Release PinnedRelease `json:"release"`
	// The autoscaler, while a pool needs it.
	Autoscaler *PinnedController `json:"autoscaler,omitempty"`
	// The platform's cloud controller, if that runs.
	CloudControllerManager *PinnedController `json:"cloudControllerManager,omitempty"`
	// The plugin for a key management service, once the cluster has asked for one.
	KMSPlugin *PinnedController `json:"kmsPlugin,omitempty"`
	// The cluster's full DNS domain, if it has one.
	Domain string `json:"domain,omitempty"`
	// The digest of the Secret "inputs", which holds copies of all that the spec names.
	InputsDigest string `json:"inputsDigest,omitempty"`
	// A change restarts every component.
	RestartDate string `json:"restartDate,omitempty"`
	// True if an earlier HostedControlPlane made the keys and volumes, which must then be found.
	Initialized bool `json:"initialized,omitempty"`
}

// A PinnedController is a component that only some clusters need, and that is fetched for those.
type PinnedController struct {
	// The pinned release that it was chosen for.
	// +required
	Release string `json:"release"`
	// Its binary.
	// +required
	Program Program `json:"program"`
	// Hangar's own binary at the time, for what runs beside it.
	Hangar Program `json:"hangar,omitzero"`
}

// Programs lists its binaries. It may be nil.
func (c *PinnedController) Programs() []Program {
	switch {
	case c == nil:
		return nil
	case c.Hangar.Name == "":
		return []Program{c.Program}
	}
	return []Program{c.Program, c.Hangar}
}

// The names of those components.
const (
	ClusterAutoscaler      = "cluster-autoscaler"
	CloudControllerManager = "cloud-controller-manager"
	KMSPlugin              = "aws-encryption-provider"
)

// ControllerPrograms lists the binaries of those that are pinned.
func (s *ControlPlaneHangarSpec) ControllerPrograms() []Program {
	return slices.Concat(s.Autoscaler.Programs(), s.CloudControllerManager.Programs(), s.KMSPlugin.Programs())
}

// PinnedRelease is a release with nothing left to look up.
type PinnedRelease struct {
	// The release image by digest, or builtin:VERSION.
	// +required
	Image string `json:"image"`
	// The release's version.
	// +required
	Version string `json:"version"`
	// The version of Kubernetes in it.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// The architectures that it has images for.
	Architectures []string `json:"architectures,omitempty"`
	// The SHA-256 under which its manifests are kept, if it has any.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	Payload string `json:"payload,omitempty"`
	// The capabilities that it knows.
	Capabilities []string `json:"capabilities,omitempty"`
	// The feature gates of each of an OpenShift release's feature sets, as NAME=true,NAME=false.
	FeatureSets map[string]string `json:"featureSets,omitempty"`
	// The images of the components that run on workers, by name.
	Images map[string]string `json:"images,omitempty"`
	// The binaries of the control plane.
	// +listType=map
	// +listMapKey=name
	Programs []Program `json:"programs,omitempty"`
}

// HangarProgram names Hangar's own binary among the programs. It provides etcd and the konnectivity server.
const HangarProgram = "hangar"

// Program returns the pinned program of that name, or one with nothing but the name.
func (r PinnedRelease) Program(name string) Program {
	for _, p := range r.Programs {
		if p.Name == name {
			return p
		}
	}
	return Program{Name: name}
}

// Has reports whether the control plane has the program of that name.
func (r PinnedRelease) Has(name string) bool {
	return slices.ContainsFunc(r.Programs, func(p Program) bool { return p.Name == name })
}

// IsOpenShift tells OpenShift from plain Kubernetes.
func (r PinnedRelease) IsOpenShift() bool { return r.Has(OpenShiftAPIServer) }

// Program is one executable, pinned.
type Program struct {
	// Its file name.
	// +required
	// +kubebuilder:validation:Pattern=`^[a-z0-9][-a-z0-9]*$`
	Name string `json:"name"`
	// Its version.
	Version string `json:"version,omitempty"`
	// For Hangar's own binary, the revision of its internal commands.
	Revision int32 `json:"revision,omitempty"`
	// The image that holds it.
	Image string `json:"image,omitempty"`
	// Its path in that image.
	Path string `json:"path,omitempty"`
	// The SHA-256 of the file, by which the local runtime finds it.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	SHA256 string `json:"sha256,omitempty"`
	// Where the local copy came from.
	Source string `json:"source,omitempty"`
}

// HostedControlPlaneStatus is the observed state of a control plane.
// +structType=atomic
type HostedControlPlaneStatus struct {
	ControlPlaneStatus `json:",inline"`

	// Where Hangar itself reaches the API server.
	InternalEndpoint APIEndpoint `json:"internalEndpoint,omitzero"`
	// Where Hangar itself reaches the etcd that it runs.
	EtcdEndpoint APIEndpoint `json:"etcdEndpoint,omitzero"`
	// Where workers open the tunnel that carries the API server's calls to them.
	KonnectivityEndpoint APIEndpoint `json:"konnectivityEndpoint,omitzero"`
	// Where OpenShift's OAuth server is published.
	OAuthEndpoint APIEndpoint `json:"oauthEndpoint,omitzero"`
	// The ports that a router picks by TLS server name, which nodes then have to send for their pods.
	RoutedByName []string `json:"routedByName,omitempty"`
	// The plan that was last applied.
	Plan PlanStatus `json:"plan,omitzero"`
	// True once the cluster has been usable.
	Initialized bool `json:"initialized,omitempty"`
	// True while it is usable.
	Ready bool `json:"ready,omitempty"`
}

// PlanStatus tells a change that a user asked for from one that a new build of Hangar brings.
type PlanStatus struct {
	// Names all of the plan that takes a restart to change.
	Digest string `json:"digest,omitempty"`
	// Names the spec that it was made from.
	Spec string `json:"spec,omitempty"`
	// Names the build that made it.
	Planner string `json:"planner,omitempty"`
	// True from when a new build restarts the control plane until that is ready again.
	Rolling bool `json:"rolling,omitempty"`
}
