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
	// At bootstrap the controller takes one KubeletConfig for a pool.
	kubelet := map[string]json.RawMessage{}
	for _, own := range c.Custom.Kubelet {
		err = errors.Join(err, json.Unmarshal(own, &kubelet))
	}
	if len(kubelet) > 0 {
		all = append(all, newObject("KubeletConfig", "pool", struct {
			Pools  metav1.LabelSelector       `json:"machineConfigPoolSelector"`
			Config map[string]json.RawMessage `json:"kubeletConfig"`
		}{
			metav1.LabelSelector{
				MatchLabels: map[string]string{"pools.operator.machineconfiguration.openshift.io/" + pool: ""},
			},
			kubelet,
		}))
	}
	return all, err
}
