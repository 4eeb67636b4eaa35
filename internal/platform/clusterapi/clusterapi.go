// Package clusterapi has a provider of Cluster API make a cluster's machines. Each server is one of Cluster API's
// Machines, with no MachineDeployment: Hangar scales, replaces and repairs them as on any platform.
package clusterapi

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
)

// The rights for the providers' own kinds are not here. An administrator grants those, namespace by namespace.
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines,verbs=create;patch;delete

// The groups of the providers' kinds.
const (
	InfrastructureGroup = "infrastructure.cluster.x-k8s.io"
	AgentGroup          = "capi-provider.agent-install.openshift.io"
	// Role has the operator's rights in those.
	Role = "hangar-cluster-api"
)

// A provider turns the specs of one platform into the objects of one of Cluster API's infrastructure providers.
type provider interface {
	ValidateCluster(spec *v1beta1.HostedClusterSpec) problem.List
	ValidatePool(spec *v1beta1.NodePoolSpec) problem.List
	ClusterFields(spec *v1beta1.HostedClusterSpec) []string
	PoolFields() []string
	NewFlags() platform.Flags

	// installation says how the provider is had.
	installation() string
	cluster(cluster platform.Cluster) infrastructure
	template(cluster platform.Cluster, pool platform.Pool) (template, error)
}

// An infrastructure is the provider's object for a whole cluster.
type infrastructure struct {
	kind schema.GroupKind
	name string
	// spec is nil if the object is the user's.
	spec any
	// external says that the provider makes nothing for it, and that Hangar calls it provisioned.
	external bool
	// ignitionCA, if not empty, names a Secret in which the provider wants the ignition server's CA.
	ignitionCA string
	// secrets has the data of further ones, by their names.
	secrets map[string]map[string][]byte
}

// A template is what a pool's machines are made from.
type template struct {
	kind schema.GroupKind
	// name is that of the user's own. Otherwise spec is that of each machine, and Hangar makes the object.
	name string
	spec any

	failureDomain string
	// capacity is nil unless the spec tells it.
	capacity corev1.ResourceList
	// unlabelled keeps the format out of the bootstrap Secret, for a provider that would otherwise put the data elsewhere.
	unlabelled bool
	// headersOnly says that the provider passes on nothing of the user data but where it points, and its headers.
	headersOnly bool
}

// Platform is a provider's. Without a client it can only validate.
type Platform struct {
	provider
	client client.Client
}

// Provisioner implements platform.Platform.
func (p *Platform) Provisioner() platform.Provisioner { return p }

// ValidateCluster implements platform.Platform.
func (p *Platform) ValidateCluster(spec *v1beta1.HostedClusterSpec) problem.List {
	found := p.provider.ValidateCluster(spec)
	if len(spec.InfraID) > validation.LabelValueMaxLength {
		found.Add("spec.infraID", "it names Cluster API's Cluster, and is longer than 63 characters", "choose a shorter one")
	}
	return found
}

// Traits implements platform.Provisioner.
func (*Platform) Traits(*v1beta1.NodePoolSpec) platform.Traits {
	return platform.Traits{BootImage: true, OwnProviderIDs: true, ConsoleCommand: "kubectl describe machines.cluster.x-k8s.io"}
}

// Limitations implements platform.Provisioner.
func (*Platform) Limitations(withController bool) string {
	if withController {
		return "Hangar runs no CSI driver, so claims get no volume"
	}
	return "Hangar runs no cloud controller and no CSI driver, so Services get no load balancer and claims no volume"
}

// Describe implements platform.Provisioner.
func (*Platform) Describe(made v1beta1.Infrastructure) string {
	if made.ClusterAPI == "" {
		return ""
	}
	return "the machines belong to Cluster API's Cluster " + made.ClusterAPI
}

// Check implements platform.Provisioner. Only the provider talks to its cloud, so this looks at no more than the specs.
func (p *Platform) Check(_ context.Context, cluster platform.Cluster, pools []platform.Pool) (problem.List, []problem.List) {
	ofPools := make([]problem.List, len(pools))
	for i, pool := range pools {
		_, err := p.template(cluster, pool)
		if found, is := errors.AsType[problem.Problem](err); is && pool.Release.Image != "" {
			ofPools[i] = problem.List{found}
		}
	}
	return nil, ofPools
}

// Open implements platform.Provisioner.
func (p *Platform) Open(_ context.Context, cluster platform.Cluster) (platform.Project, error) {
	return &project{Platform: p, of: cluster}, nil
}

// decode reads one of the blocks that the schema keeps as they were written. A field of the wrong type is a problem.
func decode[T any](field string, raw *runtime.RawExtension) (block T, found problem.List) {
	if raw == nil {
		return block, nil
	}
	err := kjson.UnmarshalCaseSensitivePreserveInts(raw.Raw, &block)
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		found.Add(field+"."+wrong.Field, "it is a "+wrong.Value+", which this field cannot be", "see HyperShift's reference for its type")
	} else if err != nil {
		found.Add(field, err.Error(), "")
	}
	return block, found
}

func encode(block any) *runtime.RawExtension {
	data, _ := json.Marshal(block) // it is plain data
	return &runtime.RawExtension{Raw: data}
}

// below names some fields of a block.
func below(block string, fields ...string) (paths []string) {
	for _, field := range fields {
		paths = append(paths, block+"."+field)
	}
	return paths
}

// endpoint is as all three providers spell it.
type endpoint struct {
	Host string `json:"host"`
	Port int32  `json:"port"`
}

func endpointOf(cluster platform.Cluster) endpoint {
	return endpoint{cluster.API.Host, cluster.API.Port}
}
