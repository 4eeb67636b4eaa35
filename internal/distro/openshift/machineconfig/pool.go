package machineconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

type object[Spec any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

func newObject[Spec any](kind, name string, spec Spec) metav1.Object {
	return &object[Spec]{
		metav1.TypeMeta{APIVersion: "machineconfiguration.openshift.io/v1", Kind: kind},
		metav1.ObjectMeta{Name: name, Labels: map[string]string{"machineconfiguration.openshift.io/role": pool}}, spec,
	}
}

// poolObjects turns what a pool and its cluster ask for back into the operator's own kinds.
func poolObjects(c ignition.Config) (all []metav1.Object, err error) {
	all = openshift.MirrorSets(slices.Concat(c.Cluster.Mirrors, c.Custom.Mirrors))
	configs := slices.Clone(c.Custom.Ignition)
	if users := c.Cluster.Users(); users != nil {
		keys, err := json.Marshal(igntypes.Config{
			Ignition: igntypes.Ignition{Version: igntypes.MaxVersion.String()}, Passwd: igntypes.Passwd{Users: users},
		})
		if err != nil {
			return nil, err
		}
		configs = slices.Insert(configs, 0, keys)
	}
	for i, config := range configs {
		// They are merged in the order of their names, and these come after all of the operator's own.
		all = append(all, newObject("MachineConfig", fmt.Sprintf("99-zz-pool-%03d", i), struct {
			Config json.RawMessage `json:"config"`
		}{config}))
	}
	for i, system := range c.Custom.System {
		all = append(all, newObject("MachineConfig", fmt.Sprintf("99-zz-system-%03d", i), struct {
			ignition.System
			Config igntypes.Config `json:"config"`
		}{system, igntypes.Config{Ignition: igntypes.Ignition{Version: igntypes.MaxVersion.String()}}}))
	}
	// At bootstrap the controller takes one of each of these for a pool.
	kubelet, kubeletErr := overlay(c.Custom.Kubelet)
	runtime, runtimeErr := overlay(c.Custom.Runtime)
	type spec struct {
		Pools   metav1.LabelSelector       `json:"machineConfigPoolSelector"`
		Kubelet map[string]json.RawMessage `json:"kubeletConfig,omitempty"`
		Runtime map[string]json.RawMessage `json:"containerRuntimeConfig,omitempty"`
	}
	pools := metav1.LabelSelector{MatchLabels: map[string]string{"pools.operator.machineconfiguration.openshift.io/" + pool: ""}}
	if len(kubelet) > 0 {
		all = append(all, newObject("KubeletConfig", "pool", spec{Pools: pools, Kubelet: kubelet}))
	}
	if len(runtime) > 0 {
		all = append(all, newObject("ContainerRuntimeConfig", "pool", spec{Pools: pools, Runtime: runtime}))
	}
	return all, errors.Join(kubeletErr, runtimeErr)
}

// overlay joins the fields of some objects. Later ones win.
func overlay(objects []json.RawMessage) (fields map[string]json.RawMessage, err error) {
	for _, object := range objects {
		err = errors.Join(err, json.Unmarshal(object, &fields))
	}
	return fields, err
}
