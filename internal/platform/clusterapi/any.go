package clusterapi

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
)

// Any is the platform on which the user writes the provider's objects.
func Any(management client.Client) *Platform { return &Platform{anyProvider{}, management} }

type anyProvider struct{}

func (anyProvider) installation() string {
	return "install its provider, with `clusterctl init --infrastructure NAME --control-plane hangar --bootstrap hangar`"
}

func (anyProvider) ValidateCluster(spec *v1beta1.HostedClusterSpec) (found problem.List) {
	if spec.Platform.ClusterAPI == nil {
		found.Add("spec.platform.clusterAPI", "it is not set", "set its infrastructureRef")
	}
	return found
}

func (anyProvider) ValidatePool(spec *v1beta1.NodePoolSpec) (found problem.List) {
	if own := spec.Platform.ClusterAPI; own == nil {
		found.Add("spec.platform.clusterAPI", "it is not set", "set its machineTemplateRef")
	} else if !strings.HasSuffix(own.MachineTemplateRef.Kind, "Template") {
		found.Add("spec.platform.clusterAPI.machineTemplateRef.kind", own.MachineTemplateRef.Kind+" is no template",
			"name one such as VSphereMachineTemplate")
	}
	return found
}

func (anyProvider) ClusterFields(*v1beta1.HostedClusterSpec) []string {
	return []string{"platform.clusterAPI"}
}

func (anyProvider) PoolFields() []string { return []string{"platform.clusterAPI", formatField} }

const formatField = "hangar.bootstrapFormat"

func infrastructureKind(kind string) schema.GroupKind {
	return schema.GroupKind{Group: InfrastructureGroup, Kind: kind}
}

func (anyProvider) cluster(cluster platform.Cluster) infrastructure {
	ref := ptr.Deref(cluster.Spec.ClusterAPI, v1beta1.ClusterAPIPlatformSpec{}).InfrastructureRef
	return infrastructure{kind: infrastructureKind(ref.Kind), name: ref.Name}
}

func (anyProvider) template(_ platform.Cluster, pool platform.Pool) (template, error) {
	own := pool.Spec.ClusterAPI
	if own == nil {
		return template{}, platform.Invalid("spec.platform.clusterAPI", "it is not set", "set its machineTemplateRef")
	}
	ref := own.MachineTemplateRef
	return template{kind: infrastructureKind(ref.Kind), name: ref.Name, failureDomain: own.FailureDomain}, nil
}

type anyFlags struct{ infrastructure, template string }

func (anyProvider) NewFlags() platform.Flags { return &anyFlags{} }

func (f *anyFlags) AddClusterFlags(set *pflag.FlagSet) {
	set.StringVar(&f.infrastructure, "infrastructure-ref", "", "the provider's cluster object, as `KIND/NAME`")
}

func (f *anyFlags) AddPoolFlags(set *pflag.FlagSet) {
	set.StringVar(&f.template, "machine-template", "", "the provider's machine template, as `KIND/NAME`")
}

func parseReference(flag, text string) (v1beta1.InfrastructureReference, error) {
	kind, name, found := strings.Cut(text, "/")
	if !found {
		return v1beta1.InfrastructureReference{}, fmt.Errorf("give --%s as KIND/NAME", flag)
	}
	return v1beta1.InfrastructureReference{Kind: kind, Name: name}, nil
}

func (f *anyFlags) SetCluster(spec *v1beta1.HostedClusterSpec, _ platform.AddSecret) ([]string, error) {
	ref, err := parseReference("infrastructure-ref", f.infrastructure)
	spec.Platform.ClusterAPI = &v1beta1.ClusterAPIPlatformSpec{InfrastructureRef: ref}
	return nil, err
}

func (f *anyFlags) SetPool(spec *v1beta1.NodePoolSpec) error {
	ref, err := parseReference("machine-template", f.template)
	spec.Platform.ClusterAPI = &v1beta1.ClusterAPINodePoolPlatform{MachineTemplateRef: ref}
	return err
}
