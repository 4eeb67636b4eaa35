package plan

import (
	"encoding/json"

	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// addAdmissionConfig gives the API server the user's. OpenShift's has it in its own config, beside Hangar's.
func (c Cluster) addAdmissionConfig(flags workload.Flags, files workload.Files) error {
	if c.Inputs.Files.AdmissionConfig == nil || isOpenShift(c.Spec) {
		return nil
	}
	config, err := resolve.ParseAdmissionConfig(c.Inputs.Files.AdmissionConfig)
	if err != nil {
		return err
	}
	flags["admission-control-config-file"], err = addJSON(files, "admission.json", config)
	return err
}

// addPluginConfigs puts the user's configurations of admission plugins among OpenShift's.
func (c Cluster) addPluginConfigs(plugins map[string]pluginConfig) error {
	if c.Inputs.Files.AdmissionConfig == nil {
		return nil
	}
	config, err := resolve.ParseAdmissionConfig(c.Inputs.Files.AdmissionConfig)
	if err != nil {
		return err
	}
	for _, plugin := range config.Plugins {
		plugins[plugin.Name] = pluginConfig{json.RawMessage(plugin.Configuration.Raw)}
	}
	return nil
}
