package kube

import "github.com/hangar-project/hangar/internal/runtime"

// Capabilities are those of pods on a management cluster.
func Capabilities() runtime.Capabilities {
	return runtime.Capabilities{MaxReplicas: maxReplicas, Images: true, Scheduling: true}
}

// Capabilities implements runtime.Runtime.
func (*Runtime) Capabilities() runtime.Capabilities { return Capabilities() }
