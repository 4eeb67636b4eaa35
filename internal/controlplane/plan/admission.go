package plan

import (
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// addAdmissionConfig gives the API server the user's.
func (c Cluster) addAdmissionConfig(flags workload.Flags, files workload.Files) error {
	if c.Inputs.Files.AdmissionConfig == nil {
		return nil
	}
	config, err := clusterspec.ParseAdmissionConfig(c.Inputs.Files.AdmissionConfig)
	if err != nil {
		return err
	}
	flags["admission-control-config-file"], err = AddJSON(files, "admission.json", config)
	return err
}
