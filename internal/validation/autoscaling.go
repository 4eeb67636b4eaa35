package validation

import (
	"fmt"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// validateAutoscaling refuses what the autoscaler would not start with.
func validateAutoscaling(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	text := spec.Autoscaling.MaxNodeProvisionTime
	if limit, err := time.ParseDuration(text); text != "" && (err != nil || limit <= 0) {
		found.Add("spec.autoscaling.maxNodeProvisionTime", fmt.Sprintf("%q is not a duration", text), "write it as in 15m")
	}
}
