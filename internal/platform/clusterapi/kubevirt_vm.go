package clusterapi

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// These are the parts of the provider's KubevirtMachineSpec, and of KubeVirt's VirtualMachineSpec, that Hangar writes.
type (
	kubeVirtMachine struct {
		BootstrapCheck struct {
			Strategy string `json:"checkStrategy"`
		} `json:"virtualMachineBootstrapCheck"`
		Credentials *named `json:"infraClusterSecretRef,omitempty"`
		Template    struct {
			Metadata struct {
				Namespace string `json:"namespace"`
			} `json:"metadata,omitzero"`
			Spec virtualMachine `json:"spec"`
		} `json:"virtualMachineTemplate"`
	}
	virtualMachine struct {
		RunStrategy string       `json:"runStrategy"`
		DataVolumes []dataVolume `json:"dataVolumeTemplates"`
		Template    struct {
			Spec vmInstance `json:"spec"`
		} `json:"template"`
	}
	vmInstance struct {
		Domain struct {
			CPU struct {
				Cores uint32 `json:"cores"`
			} `json:"cpu,omitzero"`
			Memory struct {
				Guest *resource.Quantity `json:"guest"`
			} `json:"memory,omitzero"`
			Resources corev1.ResourceRequirements `json:"resources,omitzero"`
			Devices   struct {
				Disks       []vmDisk       `json:"disks"`
				Interfaces  []vmInterface  `json:"interfaces"`
				HostDevices []vmHostDevice `json:"hostDevices,omitempty"`
				Multiqueue  bool           `json:"networkInterfaceMultiqueue,omitempty"`
			} `json:"devices"`
		} `json:"domain"`
		EvictionStrategy string            `json:"evictionStrategy"`
		NodeSelector     map[string]string `json:"nodeSelector,omitempty"`
		Networks         []vmNetwork       `json:"networks"`
		Volumes          []vmVolume        `json:"volumes"`
	}
	vmDisk struct {
		Name string `json:"name"`
		Disk struct {
			Bus string `json:"bus"`
		} `json:"disk"`
	}
	vmInterface struct {
		Name   string   `json:"name"`
		Bridge struct{} `json:"bridge"`
	}
	vmHostDevice struct {
		Name   string `json:"name"`
		Device string `json:"deviceName"`
	}
	vmNetwork struct {
		Name   string    `json:"name"`
		Pod    *struct{} `json:"pod,omitempty"`
		Multus struct {
			Name string `json:"networkName"`
		} `json:"multus,omitzero"`
	}
	vmVolume struct {
		Name       string `json:"name"`
		DataVolume named  `json:"dataVolume"`
	}
	dataVolume struct {
		Metadata named `json:"metadata"`
		Spec     struct {
			Source struct {
				Registry struct {
					URL        string `json:"url"`
					PullMethod string `json:"pullMethod"`
				} `json:"registry"`
			} `json:"source"`
			Storage struct {
				Resources    corev1.VolumeResourceRequirements `json:"resources"`
				StorageClass string                            `json:"storageClassName,omitempty"`
				AccessModes  []string                          `json:"accessModes,omitempty"`
				VolumeMode   string                            `json:"volumeMode,omitempty"`
			} `json:"storage"`
		} `json:"spec"`
	}
)

const rootVolume = "root"

// virtualMachine is for a pool that has had its defaults.
func (p kubeVirtPool) virtualMachine() virtualMachine {
	vm := virtualMachine{RunStrategy: "Always", DataVolumes: []dataVolume{p.rootVolume()}}
	instance := &vm.Template.Spec
	// The provider then drains the node before its host goes.
	instance.EvictionStrategy = "External"
	instance.NodeSelector = p.NodeSelector
	instance.Volumes = []vmVolume{{Name: rootVolume, DataVolume: named{rootVolume}}}
	if p.Compute.QOSClass == "Guaranteed" {
		instance.Domain.Resources = corev1.ResourceRequirements{Requests: p.resources(), Limits: p.resources()}
	} else {
		instance.Domain.CPU.Cores, instance.Domain.Memory.Guest = p.Compute.Cores, p.Compute.Memory
	}
	if ptr.Deref(p.DefaultNetwork, true) {
		instance.Networks = append(instance.Networks, vmNetwork{Name: "default", Pod: &struct{}{}})
	}
	for i, additional := range p.Networks {
		network := vmNetwork{Name: fmt.Sprint("additional-", i)}
		network.Multus.Name = additional.Name
		instance.Networks = append(instance.Networks, network)
	}

	devices := &instance.Domain.Devices
	devices.Multiqueue = p.Multiqueue != "Disable"
	devices.Disks = []vmDisk{{Name: rootVolume}}
	devices.Disks[0].Disk.Bus = "virtio"
	for _, network := range instance.Networks {
		devices.Interfaces = append(devices.Interfaces, vmInterface{Name: network.Name})
	}
	for _, device := range p.HostDevices {
		for range max(device.Count, 1) {
			devices.HostDevices = append(devices.HostDevices, vmHostDevice{fmt.Sprint("device-", len(devices.HostDevices)), device.Name})
		}
	}
	return vm
}

func (p kubeVirtPool) rootVolume() dataVolume {
	volume, asked := dataVolume{Metadata: named{rootVolume}}, p.RootVolume.Persistent
	source, storage := &volume.Spec.Source.Registry, &volume.Spec.Storage
	source.URL, source.PullMethod = "docker://"+p.RootVolume.Image.ContainerDisk, "node"
	storage.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *asked.Size}
	storage.StorageClass, storage.AccessModes, storage.VolumeMode = asked.StorageClass, asked.AccessModes, asked.VolumeMode
	return volume
}
