package clusterapi

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/platform"
)

// KubeVirt is HyperShift's platform of that name. The virtual machines run in the cluster's own namespace, unless the
// spec has credentials for another.
func KubeVirt(management client.Client) platform.Platform {
	return kubeVirtPlatform{&Platform{kubeVirt{}, management}}
}

type kubeVirt struct{}

const kubeVirtField = "spec.platform.kubevirt"

// kubeVirtPool has the parts of HyperShift's block that Hangar acts on.
type kubeVirtPool struct {
	Compute struct {
		Cores    uint32             `json:"cores,omitempty"`
		Memory   *resource.Quantity `json:"memory,omitempty"`
		QOSClass string             `json:"qosClass,omitempty"`
	} `json:"compute"`
	RootVolume struct {
		Type  string `json:"type,omitempty"`
		Image struct {
			ContainerDisk string `json:"containerDiskImage"`
		} `json:"diskImage,omitzero"`
		Persistent struct {
			Size         *resource.Quantity `json:"size,omitempty"`
			StorageClass string             `json:"storageClass,omitempty"`
			AccessModes  []string           `json:"accessModes,omitempty"`
			VolumeMode   string             `json:"volumeMode,omitempty"`
		} `json:"persistent"`
	} `json:"rootVolume"`
	Multiqueue     string            `json:"networkInterfaceMultiqueue,omitempty"`
	DefaultNetwork *bool             `json:"attachDefaultNetwork,omitempty"`
	Networks       []named           `json:"additionalNetworks,omitempty"`
	NodeSelector   map[string]string `json:"nodeSelector,omitempty"`
	HostDevices    []struct {
		Name  string `json:"deviceName"`
		Count int    `json:"count"`
	} `json:"hostDevices,omitempty"`
}

type named struct {
	Name string `json:"name"`
}

func (kubeVirt) installation() string {
	return "install KubeVirt, CDI and their provider, with " +
		"`clusterctl init --infrastructure kubevirt --control-plane hangar --bootstrap hangar`"
}

func (kubeVirt) ValidateCluster(spec *v1beta1.HostedClusterSpec) problem.List {
	own, found := decode[clusterspec.KubeVirtCluster](kubeVirtField, spec.Platform.KubeVirt)
	if c := own.Credentials; c != nil && c.Secret.Name == "" {
		found.Add(kubeVirtField+".credentials.infraKubeConfigSecret.name", "it is not set", "name a Secret with a kubeconfig")
	}
	if c := own.Credentials; c != nil && len(validation.IsDNS1123Label(c.Namespace)) > 0 {
		found.Add(kubeVirtField+".credentials.infraNamespace", "it is not the name of a namespace", "name the one for the machines")
	}
	return found
}

func (kubeVirt) ValidatePool(spec *v1beta1.NodePoolSpec) problem.List {
	const mostDevices = 64
	own, found := decode[kubeVirtPool](kubeVirtField, spec.Platform.KubeVirt)
	if !ptr.Deref(own.DefaultNetwork, true) && len(own.Networks) == 0 {
		found.Add(kubeVirtField+".attachDefaultNetwork", "the machines would have no network", "add one to additionalNetworks")
	}
	for i, device := range own.HostDevices {
		if device.Count < 0 || device.Count > mostDevices {
			found.Add(fmt.Sprintf("%s.hostDevices[%d].count", kubeVirtField, i), "it is not from 1 to 64", "")
		}
	}
	return found
}

func (kubeVirt) ClusterFields(*v1beta1.HostedClusterSpec) []string {
	return []string{"platform.kubevirt.credentials", "hangar.cloudController"}
}

func (kubeVirt) PoolFields() []string {
	return append(below("platform.kubevirt", "compute", "rootVolume.type", "rootVolume.diskImage", "rootVolume.persistent",
		"networkInterfaceMultiqueue", "attachDefaultNetwork", "additionalNetworks", "nodeSelector", "hostDevices"), formatField)
}

func (kubeVirt) cluster(cluster platform.Cluster) infrastructure {
	spec := struct {
		Endpoint endpoint `json:"controlPlaneEndpoint"`
	}{endpointOf(cluster)}
	infra := infrastructure{kind: infrastructureKind("KubevirtCluster"), name: cluster.InfraID, spec: spec, external: true}
	if kubeconfig := cluster.Credentials[v1beta1.KubeconfigKey]; kubeconfig != nil {
		infra.secrets = map[string]map[string][]byte{infraSecret(cluster): {v1beta1.KubeconfigKey: kubeconfig}}
	}
	return infra
}

// infraSecret names the provider's copy of the credentials, which Hangar has checked.
func infraSecret(cluster platform.Cluster) string { return cluster.InfraID + "-infra-kubeconfig" }

func (kubeVirt) template(cluster platform.Cluster, pool platform.Pool) (template, error) {
	own, _ := decode[kubeVirtPool](kubeVirtField, pool.Spec.KubeVirt)
	own.Compute.Cores = cmp.Or(own.Compute.Cores, 2)
	own.Compute.Memory = cmp.Or(own.Compute.Memory, new(resource.MustParse("8Gi")))
	own.RootVolume.Persistent.Size = cmp.Or(own.RootVolume.Persistent.Size, new(resource.MustParse("32Gi")))
	own.RootVolume.Image.ContainerDisk = cmp.Or(own.RootVolume.Image.ContainerDisk, pool.Release.ContainerDisk)
	var machine kubeVirtMachine
	// The provider would log in by SSH, with keys that it makes only for a cluster of its own.
	machine.BootstrapCheck.Strategy = "none"
	machine.Template.Spec = own.virtualMachine()
	if credentials := clusterspec.KubeVirtCredentialsOf(&cluster.Spec); credentials != nil {
		machine.Credentials = &named{infraSecret(cluster)}
		machine.Template.Metadata.Namespace = credentials.Namespace
	}
	t := template{kind: infrastructureKind("KubevirtMachineTemplate"), spec: machine, capacity: own.resources()}
	if own.RootVolume.Image.ContainerDisk == "" {
		return t, platform.Invalid(kubeVirtField+".rootVolume.diskImage.containerDiskImage", "the release names no disk for KubeVirt",
			"name the image of a disk with cloud-init")
	}
	return t, nil
}

func (p kubeVirtPool) resources() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(p.Compute.Cores), resource.DecimalSI),
		corev1.ResourceMemory: *p.Compute.Memory,
	}
}

// kubeVirtFlags are hcp's.
type kubeVirtFlags struct {
	pool                  kubeVirtPool
	memory                resource.QuantityValue
	defaultNetwork        bool
	networks              []string
	kubeconfig, namespace string
}

func (kubeVirt) NewFlags() platform.Flags { return &kubeVirtFlags{} }

func (f *kubeVirtFlags) AddClusterFlags(set *pflag.FlagSet) {
	set.StringVar(&f.kubeconfig, "infra-kubeconfig-file", "", "a kubeconfig for the cluster that runs the virtual machines (default: the management cluster)")
	set.StringVar(&f.namespace, "infra-namespace", "", "their namespace there")
}

func (f *kubeVirtFlags) AddPoolFlags(set *pflag.FlagSet) {
	volume := &f.pool.RootVolume.Persistent
	f.memory.Quantity = resource.MustParse("8Gi")
	set.Var(&f.memory, "memory", "each virtual machine's memory")
	set.Uint32Var(&f.pool.Compute.Cores, "cores", 2, "its cores")
	set.StringVar(&f.pool.Compute.QOSClass, "qos-class", "", "Guaranteed reserves all of those")
	set.StringVar(&f.pool.RootVolume.Image.ContainerDisk, "containerdisk", "", "the image of its disk (default: the release's own)")
	set.StringVar(&volume.StorageClass, "root-volume-storage-class", "", "the storage class of its root volume")
	set.StringSliceVar(&volume.AccessModes, "root-volume-access-modes", nil, "that volume's access modes")
	set.StringVar(&volume.VolumeMode, "root-volume-volume-mode", "", "Block or Filesystem")
	set.StringVar(&f.pool.Multiqueue, "network-multiqueue", "Enable", "Enable or Disable")
	set.StringArrayVar(&f.networks, "additional-network", nil, "a network of Multus, as name:NAMESPACE/NAME; repeatable")
	set.BoolVar(&f.defaultNetwork, "attach-default-network", true, "give it an interface on the management cluster's pod network")
	set.StringToStringVar(&f.pool.NodeSelector, "vm-node-selector", nil, "the labels of the nodes that may run it")
}

func (f *kubeVirtFlags) SetRootVolumeSize(gib int64) {
	f.pool.RootVolume.Persistent.Size = resource.NewQuantity(gib<<30, resource.BinarySI)
}

func (f *kubeVirtFlags) SetCluster(spec *v1beta1.HostedClusterSpec, addSecret platform.AddSecret) ([]string, error) {
	if (f.kubeconfig == "") != (f.namespace == "") {
		return nil, errors.New("--infra-kubeconfig-file and --infra-namespace go together\n  give both, or neither")
	}
	if f.kubeconfig == "" {
		return nil, nil
	}
	kubeconfig, err := userfile.Read(f.kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("--infra-kubeconfig-file: %s: %w", f.kubeconfig, err)
	}
	credentials := &clusterspec.KubeVirtCredentials{Namespace: f.namespace}
	credentials.Secret.Name = addSecret("infra-credentials", map[string][]byte{v1beta1.KubeconfigKey: kubeconfig}).Name
	credentials.Secret.Key = v1beta1.KubeconfigKey
	spec.Platform.KubeVirt = encode(clusterspec.KubeVirtCluster{Credentials: credentials})
	return nil, nil
}

func (f *kubeVirtFlags) SetPool(spec *v1beta1.NodePoolSpec) error {
	pool := f.pool
	pool.Compute.Memory, pool.DefaultNetwork, pool.RootVolume.Type = &f.memory.Quantity, &f.defaultNetwork, "Persistent"
	for _, text := range f.networks {
		name, found := strings.CutPrefix(text, "name:")
		if !found {
			return fmt.Errorf("--additional-network: %q is not name:NAMESPACE/NAME", text)
		}
		pool.Networks = append(pool.Networks, named{name})
	}
	spec.Platform.KubeVirt = encode(pool)
	return nil
}
