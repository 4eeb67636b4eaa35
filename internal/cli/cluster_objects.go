package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// clusterObjects are what `create cluster` makes.
type clusterObjects struct {
	// inputs are the Secrets and ConfigMaps that the cluster names.
	inputs  []client.Object
	cluster *v1beta1.HostedCluster
	pools   []client.Object
}

func (o *clusterObjects) all() []client.Object {
	all := []client.Object{
		&corev1.Namespace{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			ObjectMeta: metav1.ObjectMeta{Name: o.cluster.Namespace},
		},
	}
	return slices.Concat(all, o.inputs, []client.Object{o.cluster}, o.pools)
}

func (f *clusterFlags) checkNames() error {
	for what, name := range map[string]string{"the cluster's name": f.name, "the namespace": f.namespace} {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return misuse("%s %q is not a DNS label: use up to 63 lower-case letters, digits and '-', with no '-' at either end",
				what, name)
		}
	}
	return nil
}

func (f *clusterFlags) objects() (*clusterObjects, error) {
	if err := f.checkNames(); err != nil {
		return nil, err
	}
	image, err := f.release()
	if err != nil {
		return nil, err
	}
	hc := &v1beta1.HostedCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: f.name},
		Spec: v1beta1.HostedClusterSpec{Release: v1beta1.Release{Image: image}, ClusterSettings: v1beta1.ClusterSettings{
			InfraID:                          f.infraID,
			KubeAPIServerDNSName:             v1beta1.Hostname(f.apiDNSName),
			ControllerAvailabilityPolicy:     v1beta1.AvailabilityPolicy(f.availability),
			InfrastructureAvailabilityPolicy: v1beta1.AvailabilityPolicy(f.infraAvailability),
			DNS:                              f.dns(),
			Networking:                       f.networking(),
			FIPS:                             f.fips,
			PausedUntil:                      v1beta1.PausedUntil(f.pausedUntil),
			OLMCatalogPlacement:              strings.ToLower(f.catalogPlacement),
			NodeSelector:                     f.nodeSelector,
			Labels:                           f.podLabels,
		}},
	}
	hc.Spec.Capabilities.Enabled, hc.Spec.Hangar.Capabilities.Enabled = splitCapabilities(f.enabledCapabilities)
	hc.Spec.Capabilities.Disabled, hc.Spec.Hangar.Capabilities.Disabled = splitCapabilities(f.disabledCapabilities)
	for _, set := range []func(*v1beta1.HostedCluster) error{
		f.setMetadata, f.setStorage, f.setServices, f.setTolerations, f.setOpenShift,
	} {
		if err := set(hc); err != nil {
			return nil, usageError{err}
		}
	}
	f.setLifetime(&hc.Spec.Hangar)
	objects := &clusterObjects{cluster: hc}
	if f.replicas >= 0 {
		pool, err := f.pool(image)
		if err != nil {
			return nil, err
		}
		objects.pools = append(objects.pools, pool)
	}
	return objects, f.readFiles(objects)
}

func (f *clusterFlags) setLifetime(spec *v1beta1.HangarSpec) {
	spec.DeletionPolicy = v1beta1.DeletionPolicy(f.deletionPolicy)
	if f.ttl != 0 {
		spec.TTL = &metav1.Duration{Duration: f.ttl}
	}
	if f.sleepAfter != 0 {
		spec.SleepAfter = &metav1.Duration{Duration: f.sleepAfter}
	}
	if f.asleep {
		spec.Power.State = v1beta1.PowerAsleep
	}
}

// splitCapabilities parts the names that HyperShift's field takes from those that only Hangar's does.
func splitCapabilities(names []string) (hypershifts []v1beta1.Capability, others []string) {
	for _, name := range names {
		if slices.Contains([]string{
			"ImageRegistry", "openshift-samples", "Insights", "baremetal", "Console", "NodeTuning", "Ingress",
		}, name) {
			hypershifts = append(hypershifts, v1beta1.Capability(name))
		} else {
			others = append(others, name)
		}
	}
	return hypershifts, others
}

func convert[T ~string](texts []string) (converted []T) {
	for _, text := range texts {
		converted = append(converted, T(text))
	}
	return converted
}

func (f *clusterFlags) dns() v1beta1.DNSSpec {
	dns := v1beta1.DNSSpec{BaseDomain: f.baseDomain}
	if f.baseDomainPrefix == "none" {
		dns.BaseDomainPrefix = new("")
	} else if f.baseDomainPrefix != "" {
		dns.BaseDomainPrefix = &f.baseDomainPrefix
	}
	return dns
}

func (f *clusterFlags) networking() v1beta1.ClusterNetworking {
	orDefault := func(given []string, v4, v6 v1beta1.CIDR) []v1beta1.CIDR {
		if len(given) > 0 {
			return convert[v1beta1.CIDR](given)
		}
		if f.dualStack {
			return []v1beta1.CIDR{v4, v6}
		}
		return []v1beta1.CIDR{v4}
	}
	n := v1beta1.ClusterNetworking{NetworkType: f.networkType}
	for _, cidr := range orDefault(f.clusterCIDRs, v1beta1.DefaultClusterCIDR, v1beta1.DefaultClusterCIDRIPv6) {
		n.ClusterNetwork = append(n.ClusterNetwork, v1beta1.ClusterNetworkEntry{CIDR: cidr})
	}
	for _, cidr := range orDefault(f.serviceCIDRs, v1beta1.DefaultServiceCIDR, v1beta1.DefaultServiceCIDRIPv6) {
		n.ServiceNetwork = append(n.ServiceNetwork, v1beta1.NetworkEntry{CIDR: cidr})
	}
	for _, cidr := range f.machineCIDRs {
		n.MachineNetwork = append(n.MachineNetwork, v1beta1.NetworkEntry{CIDR: v1beta1.CIDR(cidr)})
	}
	if f.allocateNodeCIDRs {
		n.AllocateNodeCIDRs = "Enabled"
	}
	return n
}

func (f *clusterFlags) setMetadata(hc *v1beta1.HostedCluster) (err error) {
	if hc.Annotations, err = parsePairs("--annotations", f.annotations); err == nil {
		hc.Labels, err = parsePairs("--labels", f.labels)
	}
	return err
}

func parsePairs(flag string, texts []string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, text := range texts {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("%s: %q is not key=value", flag, text)
		}
		if _, repeated := pairs[key]; repeated {
			return nil, fmt.Errorf("%s: %q is given twice", flag, key)
		}
		pairs[key] = value
	}
	return pairs, nil
}

func (f *clusterFlags) setStorage(hc *v1beta1.HostedCluster) error {
	size, err := resource.ParseQuantity(f.storageSize)
	if err != nil {
		return fmt.Errorf("--etcd-storage-size: %q is not a size, such as 8Gi", f.storageSize)
	}
	hc.Spec.Etcd = v1beta1.EtcdSpec{
		ManagementType: v1beta1.Managed, Managed: &v1beta1.ManagedEtcdSpec{Storage: v1beta1.EtcdStorageSpec{
			Type: "PersistentVolume", PersistentVolume: &v1beta1.EtcdVolumeSpec{Size: &size, StorageClassName: f.storageClass},
		}},
	}
	return nil
}

func (f *clusterFlags) setServices(hc *v1beta1.HostedCluster) error {
	publish := func(wanted bool, s v1beta1.ServicePublishingStrategy) {
		if wanted {
			hc.Spec.Services = append(hc.Spec.Services, v1beta1.ServicePublishingStrategyMapping{
				Service: v1beta1.APIServerService, Strategy: s,
			})
		}
	}
	publish(f.apiAddress != "", v1beta1.ServicePublishingStrategy{
		Type: v1beta1.NodePort, NodePort: &v1beta1.NodePortPublishingStrategy{Address: f.apiAddress},
	})
	publish(f.loadBalancer, v1beta1.ServicePublishingStrategy{Type: v1beta1.LoadBalancer})
	publish(f.externalDNSDomain != "", v1beta1.ServicePublishingStrategy{
		Type:  v1beta1.Route,
		Route: &v1beta1.HostnamePublishingStrategy{Hostname: v1beta1.Hostname("api-" + f.name + "." + f.externalDNSDomain)},
	})
	if len(hc.Spec.Services) > 1 {
		return errors.New("give only one of --external-api-server-address, " +
			"--expose-through-load-balancer and --external-dns-domain")
	}
	return nil
}

func (f *clusterFlags) setTolerations(hc *v1beta1.HostedCluster) error {
	for _, text := range f.tolerations {
		fields, err := parsePairs("--toleration", strings.Split(text, ","))
		if err != nil {
			return err
		}
		var t corev1.Toleration
		for field, value := range fields {
			switch field {
			case "key":
				t.Key = value
			case "value":
				t.Value = value
			case "operator":
				t.Operator = corev1.TolerationOperator(value)
			case "effect":
				t.Effect = corev1.TaintEffect(value)
			case "tolerationSeconds":
				seconds, err := strconv.ParseInt(value, 10, 64)
				if err != nil {
					return fmt.Errorf("--toleration: tolerationSeconds %q is not a number", value)
				}
				t.TolerationSeconds = &seconds
			default:
				return fmt.Errorf("--toleration: %q is not key, value, operator, effect or tolerationSeconds", field)
			}
		}
		hc.Spec.Tolerations = append(hc.Spec.Tolerations, t)
	}
	return nil
}

// setOpenShift fills the blocks that only OpenShift's operators read.
func (f *clusterFlags) setOpenShift(hc *v1beta1.HostedCluster) error {
	var config v1beta1.ClusterConfiguration
	if f.featureSet != "" && f.featureSet != "Default" {
		config.FeatureGate = &v1beta1.FeatureGateConfig{FeatureSet: f.featureSet}
	}
	if f.noDefaultCatalogs {
		config.OperatorHub = &runtime.RawExtension{Raw: []byte(`{"disableAllDefaultSources":true}`)}
	}
	if config != (v1beta1.ClusterConfiguration{}) {
		hc.Spec.Configuration = &config
	}
	if !f.noMultiNetwork && f.mtu == 0 {
		return nil
	}
	var operators struct {
		Network struct {
			DisableMultiNetwork bool `json:"disableMultiNetwork,omitempty"`
			OVN                 struct {
				MTU int32 `json:"mtu"`
			} `json:"ovnKubernetesConfig,omitzero"`
		} `json:"clusterNetworkOperator"`
	}
	operators.Network.DisableMultiNetwork = f.noMultiNetwork
	operators.Network.OVN.MTU = f.mtu
	raw, err := json.Marshal(operators)
	hc.Spec.OperatorConfiguration = &runtime.RawExtension{Raw: raw}
	return err
}

func (f *clusterFlags) pool(image string) (*v1beta1.NodePool, error) {
	upgradeType := v1beta1.UpgradeTypeInPlace
	if f.upgradeType != "" {
		upgradeType = v1beta1.UpgradeType(f.upgradeType)
	} else if makesMachines(f.platform.chosen) {
		upgradeType = v1beta1.UpgradeTypeReplace
	}
	pool := &v1beta1.NodePool{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: f.name},
		Spec: v1beta1.NodePoolSpec{
			ClusterName: f.name,
			Release:     v1beta1.Release{Image: image},
			Replicas:    &f.replicas,
			Management:  v1beta1.NodePoolManagement{UpgradeType: upgradeType, AutoRepair: f.autoRepair},
			Arch:        f.workerArch(),
		},
	}
	if f.drainTimeout != 0 {
		pool.Spec.NodeDrainTimeout = &metav1.Duration{Duration: f.drainTimeout}
	}
	if f.detachTimeout != 0 {
		pool.Spec.NodeVolumeDetachTimeout = &metav1.Duration{Duration: f.detachTimeout}
	}
	return pool, f.platform.setPool(&pool.Spec)
}
