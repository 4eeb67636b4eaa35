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
	// FirstBootFile has the release's daemon move the machine to its operating system at the next boot, and then restart.
	FirstBootFile = "/etc/ignition-machine-config-encapsulated.json"
	// MachineConfigFile has the rendered MachineConfig.
	MachineConfigFile = "/etc/mcs-machine-config-content.json"
)

// A machineConfig is a rendered one. Only its parts that are not files matter here.
type machineConfig struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta          `json:"metadata"`
	Spec            map[string]json.RawMessage `json:"spec"`
}

func (mc machineConfig) dropFiles() {
	mc.Spec["config"], _ = json.Marshal(igntypes.Config{Ignition: igntypes.Ignition{Version: igntypes.MaxVersion.String()}})
}

// ReadSystem returns what a rendered MachineConfig asks of the operating system, also as the content of FirstBootFile.
func ReadSystem(rendered []byte) (_ System, firstBoot []byte, _ error) {
	var mc machineConfig
	var typed configObject[System]
	if err := errors.Join(json.Unmarshal(rendered, &mc), json.Unmarshal(rendered, &typed)); err != nil || mc.Spec == nil {
		return System{}, nil, errors.New("the rendered MachineConfig is malformed")
	}
	mc.dropFiles()
	firstBoot, err := json.Marshal(mc)
	return typed.Spec, firstBoot, err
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
			file("/etc/machine-config-daemon/node-annotations.json", 0o644, annotations), file(MachineConfigFile, 0o600, rendered),
		}},
		Systemd: igntypes.Systemd{Units: []igntypes.Unit{agentUnit()}},
	})
	mc.dropFiles()
	firstBoot, firstBootErr := json.Marshal(mc)
	system, _ := json.Marshal(mc.Spec)

	settings := c.settings(pool)
	settings.System = fmt.Sprintf("%.4x", sha256.Sum256(system))
	settings.CNIConfigDir, settings.CNIBinDir = "/etc/kubernetes/cni/net.d", "/var/lib/cni/bin"
	r := Rendered{bootstrapFile: openShiftBootstrapFile, taintsFile: openShiftTaintsFile, firstBoot: []igntypes.File{file(FirstBootFile, 0o644, firstBoot)}}
	r.Config, err = withSettings(config, settings)
	return r, errors.Join(err, annotationsErr, firstBootErr)
}
