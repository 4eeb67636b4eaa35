package plan

import (
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// scheduler places the guest's pods on its workers.
func scheduler() Component {
	return apiClient{
		name:      v1beta1.KubeScheduler,
		usualPort: 10259,
		client:    pki.Scheduler,
		serving:   pki.SchedulerServing,
		add: func(c Cluster, p *workload.Process, files workload.Files) error {
			p.Ready.Path = "/readyz" // passes once its caches are filled
			return c.addSchedulerConfig(p.Flags, files)
		},
	}.component()
}

// addSchedulerConfig gives the scheduler the user's file. With one, it ignores the flags kubeconfig and profiling, but
// those for leader election still win.
func (c Cluster) addSchedulerConfig(flags workload.Flags, files workload.Files) error {
	if c.Inputs.Files.SchedulerConfig == nil {
		return nil
	}
	config, err := clusterspec.ParseSchedulerConfig(c.Inputs.Files.SchedulerConfig)
	if err != nil {
		return err
	}
	config.ClientConnection.Kubeconfig = flags["kubeconfig"]
	flags["config"], err = AddJSON(files, ConfigFile, config)
	return err
}
