package local

import "github.com/hangar-project/hangar/internal/runtime"

// Capabilities are those of processes on the user's own machine.
func Capabilities() runtime.Capabilities {
	return runtime.Capabilities{MaxReplicas: 1, FilePaths: true}
}

// Capabilities implements runtime.Runtime.
func (*Runtime) Capabilities() runtime.Capabilities { return Capabilities() }
