package controlplane

import (
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/pki"
	"github.com/hangar-project/hangar/internal/workload"
)

// scheduler places the guest's pods on its workers.
func scheduler() component {
	return apiClient{
		name: v1beta1.KubeScheduler, usualPort: 10259,
		client: pki.Scheduler, serving: pki.SchedulerServing,
		add: func(_ Cluster, p *workload.Process, _ workload.Files) {
			p.Ready.Path = "/readyz" // passes once its caches are filled
		},
	}.component()
}
