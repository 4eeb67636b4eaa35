package clusterapi

import (
	"fmt"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/platform"
)

// Agent is HyperShift's platform of that name, whose machines are hosts that OpenShift's assisted service has discovered.
func Agent(management client.Client) *Platform { return &Platform{agent{}, management} }

type agent struct{}

const agentField = "spec.platform.agent"

// agentPool is HyperShift's block, and the provider's AgentMachineSpec.
type agentPool struct {
	Selector *metav1.LabelSelector `json:"agentLabelSelector,omitempty"`
}

func (agent) installation() string {
	return "install the assisted service and cluster-api-provider-agent, and run `clusterctl init --control-plane hangar --bootstrap hangar`"
}

func (agent) ValidateCluster(*v1beta1.HostedClusterSpec) problem.List { return nil }

func (agent) ValidatePool(spec *v1beta1.NodePoolSpec) problem.List {
	own, found := decode[agentPool](agentField, spec.Platform.Agent)
	if _, err := metav1.LabelSelectorAsSelector(own.Selector); err != nil {
		found.Add(agentField+".agentLabelSelector", err.Error(), "")
	}
	return found
}

// ClusterFields lacks agentNamespace, which the provider takes as a flag.
func (agent) ClusterFields(*v1beta1.HostedClusterSpec) []string { return nil }

func (agent) PoolFields() []string { return []string{"platform.agent.agentLabelSelector"} }

func (agent) cluster(cluster platform.Cluster) infrastructure {
	var spec struct {
		Endpoint endpoint `json:"controlPlaneEndpoint"`
		Ignition struct {
			URL string                 `json:"url"`
			CA  corev1.SecretReference `json:"caCertificateReference"`
		} `json:"ignitionEndpoint"`
	}
	spec.Endpoint = endpointOf(cluster)
	spec.Ignition.URL = "https://" + cluster.Ignition + ignition.PayloadPath
	spec.Ignition.CA = corev1.SecretReference{Namespace: cluster.Namespace, Name: cluster.InfraID + "-ignition-ca"}
	return infrastructure{
		kind:       schema.GroupKind{Group: AgentGroup, Kind: "AgentCluster"},
		name:       cluster.InfraID,
		spec:       spec,
		ignitionCA: spec.Ignition.CA.Name,
	}
}

func (agent) template(_ platform.Cluster, pool platform.Pool) (template, error) {
	own, _ := decode[agentPool](agentField, pool.Spec.Agent)
	return template{kind: schema.GroupKind{Group: AgentGroup, Kind: "AgentMachineTemplate"}, spec: own, headersOnly: true}, nil
}

// agentFlags are hcp's.
type agentFlags struct{ namespace, selector string }

func (agent) NewFlags() platform.Flags { return &agentFlags{} }

func (f *agentFlags) AddClusterFlags(set *pflag.FlagSet) {
	set.StringVar(&f.namespace, "agent-namespace", "", "the Agents' namespace, which you also give the provider")
}

func (f *agentFlags) AddPoolFlags(set *pflag.FlagSet) {
	set.StringVar(&f.selector, "agentLabelSelector", "", "the labels of the Agents to take")
}

func (f *agentFlags) SetCluster(spec *v1beta1.HostedClusterSpec, _ platform.AddSecret) ([]string, error) {
	spec.Platform.Agent = encode(struct {
		Namespace string `json:"agentNamespace"`
	}{f.namespace})
	return nil, nil
}

func (f *agentFlags) SetPool(spec *v1beta1.NodePoolSpec) (err error) {
	var own agentPool
	if f.selector != "" {
		if own.Selector, err = metav1.ParseToLabelSelector(f.selector); err != nil {
			return fmt.Errorf("--agentLabelSelector: %w", err)
		}
	}
	spec.Platform.Agent = encode(own)
	return nil
}
