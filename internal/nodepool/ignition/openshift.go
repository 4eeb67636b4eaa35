package ignition

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	ignconfig "github.com/coreos/ignition/v2/config/v3_2"
	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/distro/openshift"
)

// OpenShift is what the configuration of an OpenShift pool depends on beside the rest.
type OpenShift struct {
	// Release is the digest of the pool's.
	Release string           `json:"release"`
	Cluster openshift.Config `json:"cluster"`
	// Gates are those that the spec sets.
	Gates map[string]bool `json:"gates,omitempty"`
}

// Where the units that the machine-config-operator writes look for things.
const (
	openShiftBootstrapFile = "/etc/kubernetes/kubeconfig"
	openShiftTaintsFile    = "/etc/openshift/kubelet.conf.d/20-hangar-taints.conf"
	// firstBootFile has the machine move to the release's operating system, and then restart.
	firstBootFile = "/etc/ignition-machine-config-encapsulated.json"
)

// A machineConfig is a rendered one. Only its parts that are not files matter here.
type machineConfig struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta          `json:"metadata"`
	Spec            map[string]json.RawMessage `json:"spec"`
}

// RenderOpenShift is Render for an OpenShift pool. It adds Hangar's node agent to a MachineConfig, given as
// JSON, which brings the kubelet and all else.
func RenderOpenShift(c Config, pool string, rendered []byte) (Rendered, error) {
	var mc machineConfig
	if err := json.Unmarshal(rendered, &mc); err != nil {
		return Rendered{}, fmt.Errorf("the rendered MachineConfig: %w", err)
	}
	config, err := Parse(mc.Spec["config"])
	if err != nil {
		return Rendered{}, fmt.Errorf("the rendered MachineConfig: %w", err)
	}
	const daemon = "machineconfiguration.openshift.io/"
	annotations, annotationsErr := json.Marshal(map[string]string{daemon + "currentConfig": mc.Metadata.Name, daemon + "desiredConfig": mc.Metadata.Name, daemon + "state": "Done"})
	config = ignconfig.Merge(config, igntypes.Config{
		Storage: igntypes.Storage{Files: []igntypes.File{
			file(CAFile, 0o644, c.Cluster.ServingCA), file("/etc/kubernetes/kubelet-ca.crt", 0o644, c.Cluster.ClientCA),
			file("/etc/machine-config-daemon/node-annotations.json", 0o644, annotations), file("/etc/mcs-machine-config-content.json", 0o600, rendered),
		}},
		Systemd: igntypes.Systemd{Units: []igntypes.Unit{agentUnit()}},
	})
	mc.Spec["config"], _ = json.Marshal(igntypes.Config{Ignition: igntypes.Ignition{Version: igntypes.MaxVersion.String()}})
	firstBoot, firstBootErr := json.Marshal(mc)
	system, _ := json.Marshal(mc.Spec)

	settings := c.settings(pool)
	settings.System = fmt.Sprintf("%.4x", sha256.Sum256(system))
	r := Rendered{bootstrapFile: openShiftBootstrapFile, taintsFile: openShiftTaintsFile, firstBoot: []igntypes.File{file(firstBootFile, 0o644, firstBoot)}}
	r.Config, err = withSettings(config, settings)
	return r, errors.Join(err, annotationsErr, firstBootErr)
}
